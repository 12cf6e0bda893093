"""Writes the source of a random job. It is real source, because the engine looks at the frames that call a step.

Every statement folds what it got into `x`, and hands `x` to the next. So a result that reaches the wrong call shows in
each later argument. The names that the source uses are those of test_workflow_properties.py.
"""

import itertools
from random import Random
from typing import NamedTuple

# A key that begins with this is in a branch whose sibling fails, so even plain Python may or may not come to it.
OPTIONAL = "?"


class Code(NamedTuple):
    lines: list[str]
    raises: bool = False


class Place(NamedTuple):
    """`items` are the variables of the loops around it."""

    depth: int = 2
    may_fail: bool = True
    in_branch: bool = False
    is_optional: bool = False
    items: tuple[str, ...] = ()

    def inside(self, **changes):
        return self._replace(depth=self.depth - 1, **changes)


def indented(lines):
    return [f"    {line}" for line in lines]


class Writer:
    def __init__(self, seed):
        self.seed = seed
        self.random = Random(seed)
        self.numbers = itertools.count()

    def source(self):
        run = self.block(Place(), 3).lines
        on_failure = self.block(Place(depth=1, may_fail=False), 1).lines
        methods = [
            *["async def run(self):", *indented(["x = world.begin()", *run, "return x"])],
            *["async def on_failure(self, error):", *indented(["x = world.begin()", *on_failure])],
        ]
        return "\n".join([f"class Workflow(Job, name='workflow {self.seed}', max_attempts=3):", *indented(methods)])

    def block(self, place, most=2):
        lines, count = [], self.random.randint(max(1, most - 1), most)
        for left in reversed(range(count)):
            here = place._replace(may_fail=place.may_fail and not left)  # Nothing would run after a failure.
            kinds = [self.step] * 3 + [self.ticket, self.send]
            kinds += [] if place.in_branch else [self.wait, self.children]
            kinds += [self.loop, self.handler, self.branches, self.fan_out, self.steps_at_once] * place.depth
            code = self.random.choice(kinds)(here)
            lines += [*code.lines, f"await world.reach({self.key(place)})"]
        return Code(lines, code.raises)

    def key(self, place):
        words = [f"{OPTIONAL * place.is_optional}{next(self.numbers)}", *(f"{{{item}}}" for item in place.items)]
        return f"f'{' '.join(words)}'"

    def behaviour(self, place):
        if place.may_fail and self.random.random() < 0.6:
            return self.random.choice(["refused", "refused", "down"]), True
        return self.random.choice(["fine"] * 4 + ["flaky", "busy"]), False

    def call(self, place):
        behaviour, raises = self.behaviour(place)
        function = self.random.choice(["work", "work", "work", "other_work", "write"])
        now = ", now=world.now()" * (not place.items and self.random.random() < 0.2)
        return Code([f"self.step({function}, {self.key(place)}, x, '{behaviour}'{now})"], raises)

    def step(self, place):
        (call,), raises = self.call(place)
        return Code([f"x = world.got(await {call})"], raises)

    def ticket(self, place):
        """Equal calls, whose results differ."""
        return Code([f"world.spend({self.key(place)}, await self.step(draw_ticket))"])

    def send(self, place):
        return Code([f"await Child(key={self.key(place)}, given=x, behaviour='fine').schedule()"])

    def wait(self, _):
        return Code([self.random.choice(["await self.wait('1m')", "await self.wait('1m', signal='none comes')"])])

    def children(self, place):
        behaviours = [self.behaviour(place) for _ in range(2)]
        jobs = ", ".join(f"Child(key={self.key(place)}, given=x, behaviour='{each}')" for each, _ in behaviours)
        keeps_errors = self.random.random() < 0.3
        raises = any(fails for _, fails in behaviours) and not keeps_errors
        return Code([f"x = folded(await self.context.gather([{jobs}], return_exceptions={keeps_errors}))"], raises)

    def loop(self, place):
        item = f"item{next(self.numbers)}"
        body = self.block(place.inside(items=(*place.items, item), may_fail=False))
        return Code([f"for {item} in range(2):", *indented(body.lines)])

    def handler(self, place):
        body, after = self.block(place.inside(may_fail=True)), self.block(place.inside(may_fail=False), 1)
        lines = ["try:", *indented(body.lines)]
        goes_on_failing = place.may_fail and self.random.random() < 0.4
        if goes_on_failing and self.random.random() < 0.5:
            return Code([*lines, "finally:", *indented(after.lines)], body.raises)
        handling = ["x = folded([x, error])", *after.lines, *["raise"] * goes_on_failing]
        return Code([*lines, "except Exception as error:", *indented(handling)], body.raises and goes_on_failing)

    def branch(self, place):
        name, body = f"branch{next(self.numbers)}", self.block(place, self.random.randint(1, 3))
        item = place.items[-1] if place.items else "_"
        lines = [f"async def {name}(x, {item}):", *indented(["await world.dawdle()", *body.lines, "return x"])]
        return Code([*lines, f"{name}(x, {item if place.items else None})"], body.raises)

    def branches(self, place):
        return self.at_once(place, self.branch)

    def steps_at_once(self, place):
        return self.at_once(place, self.call)

    def at_once(self, place, write):
        """The last line that `write` gives is what to await. With several failures, any of them might be raised."""
        way, inner = self.random.choice(["gather", "gather errors", "group"]), place.inside(in_branch=True)
        keeps_errors = way == "gather errors"
        first = write(inner._replace(may_fail=place.may_fail or keeps_errors))
        raises = first.raises and not keeps_errors
        inner = inner._replace(may_fail=keeps_errors, is_optional=place.is_optional or raises)
        parts = [first, *(write(inner) for _ in range(self.random.randint(1, 2)))]
        self.random.shuffle(parts)
        lines, calls = [line for part in parts for line in part.lines[:-1]], [part.lines[-1] for part in parts]
        if way != "group":
            gather = f"asyncio.gather({', '.join(calls)}, return_exceptions={keeps_errors})"
            return Code([*lines, f"x = folded(await {gather})"], raises)
        tasks = f"tasks = [{', '.join(f'group.create_task({call})' for call in calls)}]"
        lines += ["async with asyncio.TaskGroup() as group:", *indented([tasks])]
        return Code([*lines, "x = folded([task.result() for task in tasks])"], raises)

    def fan_out(self, place):
        """Its items may come in another order in each pass, if each branch begins with a step that names its item."""
        item = f"item{next(self.numbers)}"
        inner = place.inside(in_branch=True, may_fail=False, items=(*place.items, item))
        head, *lines, call = self.branch(inner).lines
        items = self.random.choice(["range(2)", "world.shuffled(2)"])
        first = indented(self.step(inner).lines) if "shuffled" in items else []
        gather = f"asyncio.gather(*({call} for {item} in {items}))"
        return Code([head, *first, *lines, f"x = folded(sorted(await {gather}))"])
