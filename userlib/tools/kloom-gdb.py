# SPDX-License-Identifier: MIT
"""kloom's tasks in gdb, in a live process or a core file. Load it with `source`.

It uses only what userlib/base/layout.h fixes, so it needs no debug information for the library.
"""

import re
import struct
from bisect import bisect_right
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple, Optional, Union

import gdb
import gdb.unwinder

RECORD = struct.Struct("<4Q32s2Q")
ENDED = 0x800
SLOT_MASK = (1 << 24) - 1
KIND_MASK = 7 | 3 << 60
WAITS = {
    1: "join",
    2: "send on channel",
    3: "recv on channel",
    4: "mutex",
    5: "cond",
    6: "select",
    7: "group",
    5 | 1 << 60: "rwlock",
    5 | 2 << 60: "sem",
    5 | 3 << 60: "waitgroup",
}
RWLOCK_WRITER = 64
MAX_DEPTH = 256


class Layout(NamedTuple):
    """Where the words of a struct kloom__frame go."""

    registers: dict[str, int]
    pc: str
    sp: str
    size: int


X86_64 = Layout(
    {"r15": 5, "r14": 6, "r13": 7, "r12": 8, "rbx": 9, "rbp": 10, "rip": 11}, "rip", "rsp", 12
)
ARM64 = Layout(
    {"x29": 0, "x30": 1, "pc": 1} | {f"x{19 + i}": 2 + i for i in range(10)}, "pc", "sp", 26
)


class Task(NamedTuple):
    id: int
    name: str
    sp: int
    waits_on: int
    stack: range

    def __str__(self) -> str:
        return f'{self.id:#x} "{self.name}"' if self.name else f"{self.id:#x}"


def read(address: int, size: int) -> bytes:
    return bytes(gdb.selected_inferior().read_memory(address, size))


def read_words(address: int, count: int) -> tuple[int, ...]:
    return struct.unpack(f"<{count}Q", read(address, 8 * count))


def printable(raw: bytes) -> str:
    name = raw.split(b"\0")[0].decode(errors="surrogateescape")
    name = "".join(c if c.isprintable() else "?" for c in name)
    return name.encode(gdb.host_charset(), "replace").decode(gdb.host_charset())


def absence(reason: str) -> gdb.GdbError:
    """Only the module knows the pthreads that it runs, so neither memory nor a core file has them."""
    if any("libkloom-posix.so" in (objfile.filename or "") for objfile in gdb.objfiles()):
        reason += (
            " gdb cannot see the pthreads that `kloom run` runs as tasks:"
            " use `kloom dump PID` on the live process."
        )
    return gdb.GdbError(reason)


def each_record() -> Iterator[tuple[Any, ...]]:
    try:
        directory = int(gdb.parse_and_eval("(unsigned long)&kloom__directory"))
    except gdb.error:
        raise absence("This program has not loaded kloom, or has no symbols.") from None
    blocks, nr_blocks, per_block, size = read_words(directory, 4)
    for block in read_words(blocks, nr_blocks):
        if not block:
            return
        memory = read(block, per_block * size)
        for offset in range(0, len(memory), size):
            yield RECORD.unpack_from(memory, offset)


def find_tasks() -> dict[int, Task]:
    tasks = {
        id: Task(id, printable(name), sp, waits_on, range(top - size, top))
        for state, id, sp, waits_on, name, top, size in each_record()
        if state and not state & ENDED
    }
    if not tasks:
        raise absence("There are no tasks: the program is not inside kloom_run().")
    return tasks


def choose(tasks: dict[int, Task], wanted: str) -> list[Task]:
    chosen = [task for task in tasks.values() if wanted in ("all", task.name, f"{task.id:#x}")]
    if not chosen:
        raise gdb.GdbError(f"No task has the id or name {wanted}.")
    return chosen


def each_frame(frame: Optional[gdb.Frame]) -> Iterator[gdb.Frame]:
    for _ in range(MAX_DEPTH):
        if frame is None:
            return
        yield frame
        try:
            frame = frame.older()
        except gdb.error:
            return


@contextmanager
def selection_kept() -> Iterator[None]:
    thread, level = gdb.selected_thread(), gdb.selected_frame().level()
    try:
        yield
    finally:
        thread.switch()
        gdb.execute(f"select-frame level {level}")


def task_on_thread(by_stack: list[Task]) -> Optional[Task]:
    """In a signal handler or after an overflow, the task's stack is some frames up."""
    for frame in each_frame(gdb.newest_frame()):
        sp = int(frame.read_register("sp"))
        index = bisect_right(by_stack, sp, key=lambda task: task.stack.start) - 1
        if index >= 0 and sp < by_stack[index].stack.stop:
            return by_stack[index]
    return None


def find_threads(tasks: dict[int, Task]) -> dict[int, gdb.InferiorThread]:
    """The threads whose registers are a task's, by the task's id."""
    by_stack = sorted(tasks.values(), key=lambda task: task.stack.start)
    threads = {}
    for thread in gdb.selected_inferior().threads():
        # glibc lists a task among its pthreads, so gdb may know of threads that have no registers.
        with suppress(gdb.error):
            thread.switch()
            if task := task_on_thread(by_stack):
                threads[task.id] = thread
    return threads


def position(frame: Union[gdb.Frame, gdb.PendingFrame]) -> tuple[int, int]:
    return int(frame.read_register("sp")), int(frame.read_register("pc"))


class FrameId(NamedTuple):
    sp: gdb.Value
    pc: gdb.Value


class Graft(gdb.unwinder.Unwinder):  # type: ignore[misc]
    """Makes a parked task the caller of a thread's newest frame.

    Unlike setting registers, this works in a core file and leaves a live process as it is.
    """

    def __init__(self) -> None:
        super().__init__("kloom")
        self.task: Optional[Task] = None
        self.onto = (0, 0)

    def __call__(self, pending: gdb.PendingFrame) -> Optional[gdb.UnwindInfo]:
        if self.task is None or position(pending) != self.onto:
            return None
        layout = ARM64 if pending.architecture().name() == "aarch64" else X86_64
        words = read_words(self.task.sp, layout.size)
        values = {name: words[index] for name, index in layout.registers.items()}
        values[layout.sp] = self.task.sp + 8 * layout.size

        def value_of(register: str, number: int) -> gdb.Value:
            return gdb.Value(struct.pack("<Q", number), pending.read_register(register).type)

        info = pending.create_unwind_info(
            FrameId(value_of(layout.sp, self.task.sp), pending.read_register(layout.pc))
        )
        for register, number in values.items():
            info.add_saved_register(register, value_of(register, number))
        return info


graft = Graft()


@contextmanager
def entered(task: Task, thread: Optional[gdb.InferiorThread]) -> Iterator[gdb.Frame]:
    """Selects the task's newest frame."""
    try:
        if thread:
            thread.switch()
        graft.onto = position(gdb.newest_frame())
        graft.task = None if thread else task
        gdb.invalidate_cached_frames()
        frame = gdb.newest_frame()
        if not thread:
            while frame.type() == gdb.INLINE_FRAME:
                frame = frame.older()
            frame = frame.older()
        frame.select()
        yield frame
    finally:
        graft.task = None
        gdb.invalidate_cached_frames()


def describe_holder(id: int, tasks: dict[int, Task]) -> str:
    unknown = f"{id:#x}, which has ended" if id & SLOT_MASK else "a plain thread"
    return str(tasks.get(id, unknown)) if id else "nobody"


def describe_wait(task: Task, tasks: dict[int, Task]) -> str:
    kind, address = WAITS.get(task.waits_on & KIND_MASK, "unknown"), task.waits_on & ~KIND_MASK
    if kind == "join":
        other = read_words(address, 2)[1]
        return f"join {tasks.get(other, hex(other))}"
    if kind == "mutex":
        owner = read_words(address, 1)[0] & ~(1 << 63)
        return f"mutex {address:#x}, held by {describe_holder(owner, tasks)}"
    if kind == "rwlock":
        writer, readers = read_words(address + RWLOCK_WRITER, 2)
        held = "for reading" if readers else f"by {describe_holder(writer, tasks)}"
        return f"rwlock {address:#x}, held {held}"
    return f"{kind} {address:#x}"


def heading(task: Task, tasks: dict[int, Task], thread: Optional[gdb.InferiorThread]) -> str:
    where = f"on thread {thread.num}" if thread else "parked"
    return f"Task {task}: {where}" + (f", {describe_wait(task, tasks)}" if task.waits_on else "")


def print_backtrace(newest: gdb.Frame) -> None:
    for frame in each_frame(newest):
        line = frame.find_sal()
        place = f"{line.symtab.filename}:{line.line}" if line.symtab else f"{frame.pc():#x}"
        name = "<signal>" if frame.type() == gdb.SIGTRAMP_FRAME else frame.name() or "??"
        gdb.write(f"    {name} at {place}\n")


def visit(wanted: str, action: Callable[[gdb.Frame], object]) -> None:
    if gdb.selected_thread() is None:
        raise gdb.GdbError("There is no process or core file.")
    tasks = find_tasks()
    with selection_kept():
        threads = find_threads(tasks)
        for task in choose(tasks, wanted):
            try:
                gdb.write(heading(task, tasks, threads.get(task.id)) + "\n")
                with entered(task, threads.get(task.id)) as frame:
                    action(frame)
            except gdb.MemoryError as error:
                gdb.write(f"    {task}: {error}\n")


class Info(gdb.Command):  # type: ignore[misc]
    """List kloom's tasks, each with what it waits for and its backtrace.
    Usage: info kloom [ID | NAME]"""

    def invoke(self, argument: str, from_tty: bool) -> None:
        visit(argument.strip() or "all", print_backtrace)


class Apply(gdb.Command):  # type: ignore[misc]
    """Run commands that look at the stack, such as `backtrace full`, in kloom's tasks.
    Usage: kloom-apply ID | NAME | all COMMAND
    Quote a name that has spaces. In a parked task, the frames before the switch are a thread's."""

    def invoke(self, argument: str, from_tty: bool) -> None:
        match = re.fullmatch(r'\s*(?:"([^"]*)"|(\S+))\s+(\S.*)', argument)
        if not match:
            raise gdb.GdbError("Usage: kloom-apply ID | NAME | all COMMAND")
        quoted, plain, command = match.groups()
        visit(quoted or plain, lambda _: gdb.execute(command))


def write_word(address: int, value: int) -> None:
    gdb.selected_inferior().write_memory(address, struct.pack("<Q", value))


class Follower:
    """Has the selected thread's task keep that thread until the next stop, so that gdb's own
    stepping stays in the task."""

    def __init__(self) -> None:
        self.address = 0  # of the word that tells the library which task to follow, or 0

    def on_resume(self, _: object) -> None:
        # The program may have yet to load kloom.
        with suppress(gdb.error):
            stack = int(gdb.selected_frame().read_register("sp"))
            stepping = int(gdb.parse_and_eval("(unsigned long)&kloom__stepping"))
            self.address, armed = read_words(stepping, 2)
            write_word(self.address, stack)
            write_word(armed, 0)

    def on_stop(self, _: object) -> None:
        with suppress(gdb.error):
            if self.address:
                write_word(self.address, 0)
        self.address = 0

    def on_exit(self, _: object) -> None:
        self.address = 0


follower = Follower()
gdb.events.cont.connect(follower.on_resume)
gdb.events.stop.connect(follower.on_stop)
gdb.events.exited.connect(follower.on_exit)
gdb.execute("skip -rfunction ^kloom_", to_string=True)
gdb.unwinder.register_unwinder(None, graft, replace=True)
Info("info kloom", gdb.COMMAND_STATUS)
Apply("kloom-apply", gdb.COMMAND_STACK)
