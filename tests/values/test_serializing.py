"""A value comes back equal and of the same type, or it is refused."""

import functools
import json
import tracemalloc
from collections import OrderedDict, defaultdict
from collections.abc import Awaitable, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from enum import StrEnum
from typing import Any, Generic, Literal, TypeVar
from unittest.mock import AsyncMock, MagicMock, Mock, create_autospec
from uuid import UUID
from zoneinfo import ZoneInfo

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pydantic import AliasChoices, AliasPath, BaseModel, ConfigDict, Field, SecretStr, create_model, model_validator

from elements_cron import Cron, Job
from elements_cron.jobs.serializing import (
    ResultCodec,
    StoredFields,
    dropped_fields,
    dump_data,
    dump_fields,
    load_fields,
)
from elements_cron.testing import harness

T = TypeVar("T")


class Card(BaseModel):
    number: int


class Bank(BaseModel):
    number: int


class GoldCard(Card):
    limit: int = 5


class Colour(StrEnum):
    RED = "red"


@dataclass
class Point:
    x: float


class Box(BaseModel, Generic[T]):
    content: T


def holder(annotation):
    return create_model("Holder", __base__=Job, value=(annotation, ...))


def returning(annotation):
    def function(): ...

    function.__annotations__["return"] = annotation
    return ResultCodec(function)


def through(codec, value):
    return codec.load(codec.dump(value))


def spelt(value):
    """Text that differs for values that differ, in type or otherwise, whatever the order of keys and members."""
    if isinstance(value, dict):
        parts = [f"{spelt(key)}: {spelt(each)}" for key, each in value.items()]
        return f"{type(value)}{parts if isinstance(value, OrderedDict) else sorted(parts)}"
    if isinstance(value, list | tuple | set):
        return f"{type(value)}{(sorted if isinstance(value, set) else list)(map(spelt, value))}"
    if isinstance(value, BaseModel | Point):
        return f"{type(value)}{spelt(vars(value))}"
    if isinstance(value, datetime):
        return value.isoformat()
    return repr(value + 0.0 if type(value) is float else value)  # Minus zero equals zero.


TEXT = st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=5) | st.sampled_from(
    ['1e5,"', "\\", "\\u0000", "NaN", '"2e9]']
)
FLOATS = st.floats(allow_nan=False, allow_infinity=False)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | FLOATS | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=6,
)
LEAVES = [
    (int, st.integers()),
    (bool, st.booleans()),
    (float, st.floats()),
    (str, st.text(max_size=3)),
    (bytes, st.binary(max_size=3)),
    (Decimal, st.decimals(allow_nan=False, allow_infinity=False)),
    (UUID, st.uuids()),
    (date, st.dates()),
    (datetime, st.datetimes(timezones=st.sampled_from([None, UTC]))),
    (timedelta, st.timedeltas()),
    (Colour, st.just(Colour.RED)),
    (Card, st.builds(Card) | st.builds(GoldCard)),
    (Bank, st.builds(Bank)),
    (Point, st.builds(Point, st.floats())),
]


def compounds(inner):
    def around(pair):
        kind, values = pair
        lists, dicts = st.lists(values, max_size=3), st.dictionaries(TEXT, values, max_size=3)
        return st.sampled_from(
            [
                (Any, values),
                (list[kind], lists),
                (Sequence[kind], lists | lists.map(tuple)),
                (tuple[kind, ...], lists.map(tuple)),
                (dict[str, kind], dicts),
                (dict[Any, kind], st.dictionaries(st.integers() | TEXT, values, max_size=3)),
                (OrderedDict[str, kind], dicts.map(OrderedDict)),
            ]
        )

    return inner.flatmap(around) | st.builds(lambda a, b: (a[0] | b[0], a[1] | b[1]), inner, inner)


TYPED = st.recursive(st.sampled_from([*LEAVES, (set[int], st.sets(st.integers()))]), compounds, max_leaves=3).flatmap(
    lambda pair: st.tuples(st.just(pair[0]), pair[1])
)
SEEDED = settings(derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))


def drawn(strategy, count):
    """The examples, so that one statement can send them all through Postgres."""
    examples = []

    @settings(SEEDED, max_examples=count)
    @given(strategy)
    def draw(example):
        examples.append(example)

    draw()
    return examples


async def through_jsonb(db, many):
    query = "select text::jsonb::text, hints::jsonb::text from unnest($1::text[], $2::text[]) each(text, hints)"
    return list(map(StoredFields._make, await db.fetch(query, *zip(*many, strict=True))))


async def test_any_value_comes_back_the_same_or_is_refused(db):
    stored, refused = [], 0
    for annotation, value in drawn(TYPED, 150):
        job = holder(annotation)(value=value)
        try:
            stored.append((job, dump_fields(job)))
        except ValueError as error:
            assert "value" in str(error)
            refused += 1
        try:
            text = (codec := returning(annotation)).dump(job.value)
        except ValueError:
            continue
        assert spelt(codec.load(text)) == spelt(job.value)
    for (job, _), text in zip(stored, await through_jsonb(db, [fields for _, fields in stored]), strict=True):
        assert spelt(load_fields(type(job), text).value) == spelt(job.value)
    assert len(stored) > 75 and refused > 7


async def test_plain_json_is_never_refused(db):
    values = [*drawn(JSON, 150), 6.022e23, {"a": [-1e16, 1.7e308, 5e-324, 10**30, 1.0]}]
    fields = await through_jsonb(db, [dump_fields(holder(Any)(value=value)) for value in values])
    data = [dump_data("It", value) for value in values]
    assert json.loads(dump_data("It", "\0")) == "\0"
    for value, as_field, as_data in zip(values, fields, data, strict=True):
        back = [load_fields(holder(Any), as_field).value, json.loads(as_data), through(returning(Any), value)]
        assert list(map(spelt, back)) == [spelt(value)] * 3


@pytest.mark.parametrize(
    ("annotation", "value", "cause"),
    [
        (Card | Bank, Bank(number=1), "Bank turns into Card"),
        (Card, GoldCard(number=1), "GoldCard turns into Card"),
        (dict[str, Any], {"a": [Colour.RED]}, "at a.0, Colour turns into str"),
        (Any, defaultdict(list), "defaultdict turns into dict"),
        (dict, {1: 2}, "a key of type int"),
        (set[Any], {Colour.RED}, "a member of type Colour"),
        (Any, float("inf"), "NoneType|Infinity"),
        (Box[float | None], Box[float | None](content=float("nan")), "float turns into NoneType"),
        (SecretStr, SecretStr("hush"), "secret"),
        (Any, object(), "Unable to serialize"),
        (str, "x" * 1_000_001, "limit is 1 MB"),
        (Any, "\ud800", "surrogate"),
    ],
    ids=lambda value: "",
)
def test_a_refusal_names_the_field_and_the_cause(annotation, value, cause):
    with pytest.raises(ValueError, match=f"(?s)field 'value' of Holder.*({cause})"):
        dump_fields(holder(annotation)(value=value))
    with pytest.raises(ValueError, match=cause):
        returning(annotation).dump(value)
    with pytest.raises(ValueError, match=r"^The signal's data"):
        dump_data("The signal's data", value)


def test_what_jsonb_would_spoil_is_refused():
    job = holder(list[float])(value=[1e308] * 120_000)
    tracemalloc.start()
    with pytest.raises(ValueError, match=r"'value'.*written out in full"):
        dump_fields(job)
    most = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert most < 10_000_000
    with pytest.raises(ValueError, match="largest field is 'b'"):
        dump_fields(create_model("Two", a=str, b=str)(a="a" * 400_000, b="b" * 700_000))


def test_extra_fields_are_checked_too():
    class Open(Job):
        model_config = ConfigDict(extra="allow")

    assert load_fields(Open, dump_fields(Open(more=[1]))).more == [1]
    assert dropped_fields(Open, StoredFields('{"more": 1}')) == []
    with pytest.raises(ValueError, match="field 'more'"):
        dump_fields(Open(more=(1,)))


def test_unions_that_can_be_told_apart_come_back():
    class Cash(BaseModel):
        kind: Literal["cash"] = "cash"
        number: int

    assert through(returning(Card | Cash), Cash(number=1)) == Cash(number=1)
    assert through(returning(Card | Bank), Card(number=1)) == Card(number=1)
    assert through(returning(Bank | Card), Bank(number=1)) == Bank(number=1)


async def test_values_that_only_take_their_declared_type_pass(db):
    class Charge(Job):
        id: UUID
        amount: float = 0

    back = load_fields(Charge, dump_fields(Charge(id=(id := await db.fetchval("select gen_random_uuid()")))))
    assert type(id) is not UUID
    assert (back.id, repr(back.amount)) == (id, "0.0")
    assert repr(through(returning(float), sum([]))) == "0.0"
    assert through(returning(Card), {"number": 1}) == Card(number=1)
    assert through(ResultCodec(lambda: None), (date(2026, 1, 2), Card(number=1))) == (date(2026, 1, 2), {"number": 1})


@pytest.mark.parametrize(
    "field",
    [
        Field(0, alias="old"),
        Field(0, validation_alias="old"),
        Field(0, validation_alias=AliasChoices("new", "old")),
        Field(0, validation_alias=AliasPath("old")),
    ],
)
def test_a_renamed_field_arrives(field):
    renamed = create_model("Renamed", __base__=Job, new=(int, field))
    assert (
        load_fields(renamed, StoredFields('{"old": 7}')).new
        == load_fields(renamed, StoredFields('{"new": 7}')).new
        == 7
    )
    assert load_fields(renamed, StoredFields('{"old": 7, "gone": 1}')).new == 7
    assert dropped_fields(renamed, StoredFields('{"old": 7, "gone": 1}')) == ["gone"]
    assert dropped_fields(renamed, StoredFields('{"new": 7}')) == []
    nested = create_model("Nested", new=(int, field))
    assert load_fields(holder(list[nested]), StoredFields('{"value": [{"old": 7}]}')).value[0].new == 7
    assert returning(nested).load('{"old": 7}').new == 7


def test_a_field_renamed_by_a_validator_arrives():
    class Renamed(Job):
        new: int = 0

        @model_validator(mode="before")
        @classmethod
        def rename(cls, data):
            return {"new" if name == "old" else name: value for name, value in data.items()}

    assert (
        load_fields(Renamed, StoredFields('{"old": 7}')).new,
        dropped_fields(Renamed, StoredFields('{"old": 7}')),
    ) == (7, [])


def test_an_alias_takes_nothing_from_the_field_of_that_name():
    class Crossed(Job):
        id: int = Field(alias="user_id")
        user_id: int = Field(alias="userId")

    for text in (dump_fields(Crossed(user_id=1, userId=2)), StoredFields('{"id": 1, "user_id": 2, "gone": 3}')):
        assert dict(load_fields(Crossed, text)) == {"id": 1, "user_id": 2}


def test_every_kind_of_callable_gives_its_annotation():
    def plain(unknown: "OnlyForTypeCheckers") -> "Card": ...  # noqa: F821
    def later() -> Awaitable[Card]: ...

    class Client:
        def __call__(self) -> Card: ...
        def fetch(self) -> Card: ...

    class Publish(Job, Generic[T]):
        def fetch(self) -> T: ...
        def fetch_all(self) -> "list[Box[T]]": ...

    class PublishCard(Publish[Card]):
        pass

    card = Card(number=1)
    wrapped = functools.wraps(plain)(lambda: None)
    for function in (plain, later, wrapped, functools.partial(wrapped), Client(), Client().fetch, Card):
        assert through(ResultCodec(function), card) == card
    assert through(ResultCodec(PublishCard().fetch), card) == card
    assert through(ResultCodec(Publish.fetch, Publish[Bank]), Bank(number=1)) == Bank(number=1)
    assert through(ResultCodec(Publish[Card]().fetch_all), [Box[Card](content=card)])[0].content == card
    with pytest.raises(ValueError, match="annotation can't be read"):
        returning("Nowhere")


seen = []


class Calls(Job, name="values: calls"):
    at: datetime
    anything: Any = None

    async def run(self):
        seen.append([self.at, self.anything, *[await self.step(function) for function in Calls.functions]])
        await self.wait(1)


async def test_mocks_are_steps_and_a_zone_is_kept(cluster):
    async def real() -> Card: ...

    card = Card(number=1)
    mocks = [AsyncMock(return_value=card), Mock(side_effect=[(1, 2)]), create_autospec(real, return_value=card)]
    Calls.functions = [*mocks, bare := AsyncMock(), magic := MagicMock()]
    berlin = datetime(2026, 3, 28, 9, tzinfo=ZoneInfo("Europe/Berlin"))
    async with harness(Cron(database_url=cluster.url)) as clock:
        await Calls(at=berlin, anything=6.022e23).schedule()
        await clock.advance(1)
    assert seen == [[berlin, 6.022e23, card, (1, 2), card, bare.return_value, magic.return_value]] * 2
    assert [mock.call_count for mock in Calls.functions] == [1] * 5
    assert (type(seen[0][1]), (seen[0][0] + timedelta(days=1)).isoformat()) == (float, "2026-03-29T09:00:00+02:00")
