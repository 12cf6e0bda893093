"""Whether a call sits in a loop, told from the bytecode of the frames that led to it."""

import asyncio
import dis
from functools import lru_cache
from types import CodeType
from typing import Any

from elements_cron.runtime.containment.tasks import Frames

_NO_NEXT = {"JUMP_FORWARD", "JUMP_BACKWARD", "JUMP_BACKWARD_NO_INTERRUPT", "RETURN_VALUE", "RETURN_CONST"}
_NO_NEXT |= {"RAISE_VARARGS", "RERAISE"}
_AWAITING = {"SEND", "YIELD_VALUE", "RESUME", "CLEANUP_THROW"}
_ASYNCIO = asyncio.gather.__code__.co_filename.removesuffix("tasks.py")


def is_in_loop(frames: Frames) -> bool:
    """`frames` begin with the innermost. Recursion counts, and so does a lambda that something like `map` calls."""
    callee = None
    for code, offset in frames:
        if callee is asyncio.gather.__code__ and _instruction_at(code, offset).opname == "CALL_FUNCTION_EX":
            return True  # gather(*many). Its own loop is over its arguments, and says nothing.
        callee = code
        if code.co_filename.startswith(_ASYNCIO):
            continue  # TaskGroup.create_task calls the loop's create_task, which would look like recursion.
        is_mapped = code.co_name == "<lambda>" and code.co_argcount
        is_recursive = code.co_name != "run" and code.co_name in (*code.co_names, *code.co_freevars)
        if is_mapped or is_recursive or _repeats(code, offset):
            return True
    return False


def _instruction_at(code: CodeType, offset: int) -> dis.Instruction:
    return [each for each in dis.get_instructions(code) if each.offset <= offset][-1]


@lru_cache(maxsize=4096)
def _repeats(code: CodeType, offset: int) -> bool:
    """The compiler writes a `while` loop's test twice, so any copy of the instruction will do."""
    wanted, following = _instruction_at(code, offset), _successors(code)
    kinds = _AWAITING if wanted.opname in _AWAITING else {wanted.opname}
    for copy in dis.get_instructions(code):
        if copy.positions == wanted.positions and copy.opname in kinds:
            reached, ahead = set[int](), set(following[copy.offset])
            while ahead:
                reached |= ahead
                ahead = {later for each in ahead for later in following[each]} - reached
            if copy.offset in reached:
                return True
    return False


def _successors(code: CodeType) -> dict[int, list[int]]:
    bytecode: Any = dis.Bytecode(code)
    instructions: list[dis.Instruction] = list(bytecode)
    sends = {each.offset for each in instructions if each.opname == "SEND"}
    successors = {}
    for each, after in zip(instructions, [*instructions[1:], None], strict=True):
        targets = [after.offset] if after and each.opname not in _NO_NEXT else []
        if each.opcode in dis.hasjrel and each.argval not in sends:  # An await is a loop around a SEND.
            targets.append(each.argval)
        handlers = [entry.target for entry in bytecode.exception_entries if entry.start <= each.offset < entry.end]
        # A handler's own range may lead back to it, as when `with` or `finally` cleans up.
        successors[each.offset] = targets + [handler for handler in handlers if handler > each.offset]
    return successors
