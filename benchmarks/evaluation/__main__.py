"""`python -m benchmarks.evaluation --url URL --model NAME` prints each conversation, and the score."""

import argparse
import asyncio
import os
import sys
from datetime import datetime, timedelta
from pathlib import Path

from openai import AsyncOpenAI
from pydantic_ai import Agent
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models import Model
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from benchmarks.evaluation.cases import CASES, COMPARED, NOW, Case
from benchmarks.evaluation.prompted import prompted_model
from elements_cron import Cron, JobFailed
from elements_cron.agents import AgentJob
from elements_cron.testing import harness
from tests.support.postgres import Cluster

_FOREVER = timedelta(days=36500)
_AGENT = Agent()


# Three replies' calls are carried out: a first try, and two repairs.
class Subject(AgentJob, agent=_AGENT, max_requests=4, max_attempts=1):
    pass


def read_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "python -m benchmarks.evaluation", epilog="The key, if one is needed, is EVALUATION_API_KEY."
    )
    parser.add_argument("numbers", nargs="*", type=int, help=f"requests from 1 to {len(CASES)} (default: all)")
    parser.add_argument("--url", required=True, help="an OpenAI-compatible endpoint, like http://127.0.0.1:8080/v1")
    parser.add_argument("--model", required=True)
    parser.add_argument("--temperature", type=float)
    parser.add_argument("--max-tokens", type=int)
    parser.add_argument("--prompt", type=Path, help="for a model with no tools in its chat template: its own prompt")
    arguments = parser.parse_args()
    if not all(1 <= number <= len(CASES) for number in arguments.numbers):
        parser.error(f"the requests are numbered from 1 to {len(CASES)}.")
    return arguments


def saying(*parts: TextPart | ToolCallPart) -> Model:
    """Stands in for the model before and after the request that is scored."""
    replies = iter(parts)
    return FunctionModel(lambda *_: ModelResponse([next(replies, TextPart("Done."))]))


async def wake_ups_after(case: Case, model: Model, cron: Cron) -> list[datetime]:
    async with harness(cron, now=NOW) as clock:
        if case.already:
            _AGENT.model = saying(ToolCallPart("cron_at", case.already))
            await Subject().tell(f"{case.already['reason']}, {case.already['when']}, {case.already['tz']}.", key="user")
            await clock.advance()
        _AGENT.model = model
        job_id = await Subject().tell(case.request, key="user")
        try:
            await clock.advance()
        except JobFailed as error:
            if "no answer" not in str(error):
                raise
        for memory in await cron.jobs.recall(job_id):
            for line in memory.data["said"]:
                print(f"    {line['role']} {line.get('name', '')} {line['text']!r}")
        _AGENT.model, wake_ups = saying(), []
        while len(wake_ups) < COMPARED and (due := (await cron.jobs.get(job_id)).run_at) < NOW + _FOREVER:
            wake_ups.append(due)
            await clock.advance(due - clock.now)
        return wake_ups


async def score(model: Model, numbers: list[int], database_url: str) -> int:
    right = 0
    for number in numbers:
        case = CASES[number - 1]
        print(f"{number}. {case.request}", flush=True)
        found = await wake_ups_after(case, model, Cron(database_url=database_url))
        right += found == case.wake_ups
        shown = ", ".join(f"{instant:%a %Y-%m-%d %H:%M:%S}" for instant in found) or "never"
        print(f"    {'RIGHT' if found == case.wake_ups else 'WRONG'}. It woke (UTC): {shown}\n", flush=True)
    return right


def main() -> None:
    arguments = read_arguments()
    client = AsyncOpenAI(base_url=arguments.url, api_key=os.environ.get("EVALUATION_API_KEY", "none"), timeout=1800)
    if arguments.prompt:
        model: Model = prompted_model(client, arguments.model, arguments.prompt.read_text())
    else:
        model = OpenAIChatModel(arguments.model, provider=OpenAIProvider(openai_client=client))
    settings = {"temperature": arguments.temperature, "max_tokens": arguments.max_tokens}
    _AGENT.model_settings = {name: value for name, value in settings.items() if value is not None}
    numbers = arguments.numbers or list(range(1, len(CASES) + 1))
    with Cluster() as cluster:
        try:
            right = asyncio.run(score(model, numbers, cluster.url))
        except JobFailed as error:
            sys.exit(f"No score: {error}")
    print(f"{arguments.model}: {right} of {len(numbers)} right")


if __name__ == "__main__":
    main()
