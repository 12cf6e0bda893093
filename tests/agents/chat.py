"""A conversation in the harness, through a real client and the scripted provider."""

from pydantic_ai import Agent

from elements_cron.agents import AgentJob
from tests.agents.provider import KEY, model_at


class Chat:
    def __init__(self, cron, clock, provider, api="chat", key=KEY, settings=None, **keywords):
        self.agent = Agent(model_at(provider.url, api, key), **settings or {})
        self.replies = replies = []
        self.url = provider.url
        self._cron, self._clock, self._provider = cron, clock, provider

        class Assistant(AgentJob, agent=self.agent, name="agents: assistant", **keywords):
            user_id: int = 7

            async def on_reply(self, text):
                replies.append(text)

        self.job_class = Assistant

    async def tell(self, text, *answers):
        """The model gives these answers, and then "ok"."""
        self._provider.will_say(*answers)
        self.id = await self.job_class().tell(text, key="7")
        await self._clock.advance()

    async def results_of(self, *calls):
        """What the model is told when it makes these calls in one reply."""
        await self.tell("Do it.", list(calls))
        return self.last.texts("result")[-len(calls) :]

    async def record(self):
        return await self._cron.jobs.get(self.id)

    @property
    def last(self):
        return self._provider.requests[-1]

    @property
    def wake_ups(self):
        prompts = [request.lines[-1].text for request in self._provider.requests]
        return [prompt for prompt in prompts if prompt.startswith("Your timer") and "has fired" in prompt]
