"""Collects the launches and calls of a running script."""

from __future__ import annotations

import collections
import contextlib
import contextvars
import ctypes
import dataclasses
import os
import re
import sys
import threading
from collections.abc import Callable, Collection, Iterator
from typing import Any

from passlab.model.capture import Capture, CaptureNote, InterpreterIgnored, LaunchesElsewhere, TooManyCalls, Unseen
from passlab.model.codec import digest
from passlab.model.jobs import CaptureJob
from passlab.model.launch import COMPUTED, SKIPPED, Buffer, Call, Launch, StandIn, StandInUsed, is_computed
from passlab.model.meeting import connect
from passlab.model.messages import (
    Built,
    CompilesAGraph,
    HasLaunched,
    Message,
    NeedsBinary,
    NeedsOutputs,
    Outputs,
    WhatIsWritten,
    Written,
)
from passlab.model.resources import excess
from passlab.model.target import SM_90, Target
from passlab.model.wire import Channel, expect
from passlab.worker import release
from passlab.worker.capture import arguments, fallbacks, flags
from passlab.worker.capture.checks import Checks
from passlab.worker.capture.frames import caller
from passlab.worker.capture.handle import Handle
from passlab.worker.capture.handover import Handover
from passlab.worker.capture.provenance import NOT_COMPUTED, Provenance
from passlab.worker.compile.overrides import overrides_for
from passlab.worker.compile.sources import SOURCES, IrSource, Source, definition, used_globals
from passlab.worker.server import serve

MAX_CALLS = 4096  # Different calls kept for each launch, unless they are for `check`, which gets all.
# Those among them whose buffers are kept: the first few, and more while together they are small.
FEWEST_WITH_DATA, MOST_WITH_DATA, _SMALL_BYTES = 8, 256, 256 << 20
MAX_FILLS = 1024  # Calls of a script whose outputs are computed.
_MOST_INDEX_BYTES = 32 << 20


class Autotuning(threading.local):
    """What an autotuner is doing in this thread."""

    choice: int | None = None  # A number for each tuner and key.
    config: str | None = None  # The config being tried.
    only_noting: bool = False  # The call would happen only had this config won, so it must change nothing.


class Recorder:
    def __init__(self, channel: Channel, job: CaptureJob) -> None:
        self.channel, self.job, self.blobs = channel, job, channel.blobs
        self.launches: dict[str, Launch] = {}
        self.notes: dict[CaptureNote, None] = {}
        self.checks, self.tuning = Checks(self._is_written), Autotuning()
        self.tensor_map: StandInUsed | None = None
        self.calls_begun = self._fills = 0
        self.talking = threading.Lock()  # Held by the thread that uses the channel.
        self.captured: Callable[[], Capture] = lambda: Capture(())
        self._handover: Handover | None = None  # In a child of the script.
        self._inherited: set[str] = set()  # Launches from before a fork, which this process has not made since.
        self._has_launched = self._has_compiled_a_graph = False
        self._pid = os.getpid()
        self._child_launched = channel.scratch / f"child-of-{self._pid}"
        self._calls_seen: set[str] = set()
        self._kept_bytes: collections.Counter[str] = collections.Counter()
        self._trial_was_rejected = False
        self._untuned: set[str] = set()
        self._built: dict[str, Built] = {}
        self._written: dict[str, Written] = {}

    @property
    def in_child(self) -> bool:
        """Whether this is a fork that cannot reach the parent. One that can gets a channel of its own here."""
        if os.getpid() != self._pid and self.job.meeting:
            self.channel.close()
            self.channel, self.talking = connect(self.job.meeting), threading.Lock()
            self.launches = {key: dataclasses.replace(each, calls=()) for key, each in self.launches.items()}
            self._pid, self._inherited, self._has_launched = os.getpid(), set(self.launches), False
            self._calls_seen, self._kept_bytes, self.notes = set(), collections.Counter(), {}
            self.become_a_child()
        return os.getpid() != self._pid

    def become_a_child(self) -> None:
        self._handover = Handover(self.channel, self.talking, lambda: self.captured())
        self._handover.arrange()

    def own_launches(self) -> tuple[Launch, ...]:
        return tuple(each for key, each in self.launches.items() if each.calls or key not in self._inherited)

    @property
    def needs_pretence(self) -> bool:
        overrides = getattr(sys.modules.get("passlab.worker.capture.dispatching"), "called", None)
        return self._has_compiled_a_graph or bool(overrides)

    def allow_a_compile(self) -> None:
        self._has_compiled_a_graph = True
        self._tell(CompilesAGraph())

    def _note_launching(self) -> None:
        if self.in_child:
            self._child_launched.touch()
        elif self._handover and not self._has_launched:
            self._has_launched = True
            self._tell(HasLaunched())

    def _tell(self, event: Message) -> None:
        if self.job.meeting and not self.in_child:
            with self._conversation():
                self.channel.send(event)

    @contextlib.contextmanager
    def _conversation(self) -> Iterator[None]:
        with self.talking:
            yield
        if self._handover:
            self._handover.end_if_terminated()

    def note(self, note: CaptureNote) -> None:
        """Of the places where launches go unseen, the first of each kind stands for all."""
        if self.in_child:
            return
        kinds = (each.where for each in self.notes if isinstance(each, LaunchesElsewhere))
        if not (isinstance(note, LaunchesElsewhere) and note.where in kinds):
            self.notes[note] = None

    def gaps(self) -> list[CaptureNote]:
        forked = [LaunchesElsewhere(Unseen.FORKED_CHILD, None)] if self._child_launched.exists() else []
        return [*filter(None, [self.checks.stand_in]), *forked]

    def ask(self, question: Message) -> Message:
        """Pauses the script. Until it answers, the parent may fork this process to compile."""
        with self._conversation():
            self.channel.send(question)
            return serve(self.channel)

    def build(self, key: str) -> Built:
        if self.in_child:
            return Built(None, {})
        if key not in self._built:
            self._built[key] = expect(Built, self.ask(NeedsBinary(self.launches[key])))
        return self._built[key]

    def written(self, key: str) -> Written:
        """What a launch may write to. Finding out takes a run of the front end."""
        if key not in self._written:
            launch = dataclasses.replace(self.launches[key], calls=self.launches[key].calls[:1])
            self._written[key] = expect(Written, self.ask(WhatIsWritten(launch)))
        return self._written[key]

    def _is_written(self, origin: str) -> bool:
        key, _, argument = origin.partition(":")
        return self.in_child or key not in self.launches or argument in self.written(key).arguments

    def compile(self, src: Any, target: Any = None, options: dict[str, Any] | None = None, **_: Any) -> Handle:
        """Takes the place of `triton.compile`, which is where a launch arrives once Triton has specialised it."""
        self._note_launching()
        given, own_arch = dict(options or {}), self.job.device.arch
        arch = Target(target.backend, target.arch) if target else own_arch
        source, launch = _from_file(src, given) if isinstance(src, str) else _from_kernel(src, given)
        if not (is_known := arch.backend in release.backend_types()):  # The parent refuses it.
            source = dataclasses.replace(source, options={})
        parsed = release.backend(arch if is_known else SM_90).parse_options(dict(source.options))
        if source.options.get("extern_libs"):
            parsed.hash()  # It reads each library, which is where Triton finds that one is missing.
        settings = parsed.__dict__
        source = dataclasses.replace(source, overrides=overrides_for(source.src, settings, self.blobs))
        sized = {name: settings[name] for name in ("num_warps", "num_stages")}
        others = sorted((name, repr(value)) for name, value in settings.items() if name not in sized)
        source_key = digest(launch.source_key, others, _compiler_environment(), source.policy, source.overrides)
        key = digest(source_key, sized, arch)
        if key not in self.launches:
            SOURCES[key] = source
            self.launches[key] = dataclasses.replace(
                launch,
                key=key,
                source_key=source_key,
                num_ctas=settings["num_ctas"],
                config=self.tuning.config,
                arch=None if arch == own_arch else arch,
                is_for_amd=arch.is_amd,
                overridden=tuple(source.overrides),
                **sized,
            )
        return Handle(self, self.launches[key], src, settings)

    def refuse(self, function: Any, values: Any, options: dict[str, Any], error: Exception) -> Handle:
        """Triton turned the launch down before compiling. The script still goes on."""
        self._note_launching()
        reason = f"{type(error).__name__}: {error}"
        sized = {
            name: options[name] for name in ("num_warps", "num_stages", "num_ctas") if type(options.get(name)) is int
        }
        source_key = digest(definition(function), reason)
        key = digest(source_key, sized)
        launch = Launch(
            key, source_key, function.__name__, caller(), config=self.tuning.config, refusal=reason, **sized
        )
        self.launches.setdefault(key, launch)
        self._built[key] = Built(None, {})
        self._leave_uncomputed((values, options))
        return Handle(self, self.launches[key], None, sized)

    def call(self, key: str, src: Any, grid: tuple[Any, ...], stream: int | None, values: Any) -> None:
        self._note_launching()
        if self.in_child:
            return
        if not hasattr(src, "fn"):  # Compiled from a file, or refused.
            self._leave_uncomputed(values)
            return
        if wrong := [side for side in grid if not hasattr(side, "__index__")]:
            refusal = f"TypeError: a grid takes integers, not {type(wrong[0]).__name__!r}"
            self.launches[key] = dataclasses.replace(self.launches[key], refusal=refusal, location=caller())
            self._leave_uncomputed(values)
            return
        bound = arguments.bind(src, values)
        describer = arguments.Describer()
        described = {name: describer.describe(value) for name, value in bound.items()}
        call = Call(tuple(side.__index__() for side in grid), described, tuple(map(Buffer, describer.sizes)))
        elsewhere = StandInUsed(StandIn.IN_ANOTHER_PROCESS, None) if flags.ESCAPED else None
        after = self.checks.stand_in or self.tensor_map or elsewhere
        call = dataclasses.replace(
            call, after=after, on_host=self.on_host(call, describer), has_allocator=_has_allocator()
        )
        self.calls_begun += 1
        if call.on_host and fallbacks.is_awaited(ValueError):
            raise fallbacks.host_pointer(list(bound).index(call.on_host[0]))
        self.before_call(key, describer)
        self.note_tuning(key)
        self._record(key, call, describer)
        if self.tuning.choice is None and self.tuning.config is None:  # An autotuner would skip such a config.
            fallbacks.raise_if_awaited(lambda: self.build(key), self.launches[key].arch or self.job.device.arch)
        if not self.tuning.only_noting:
            self.perform(key, call, describer, stream)

    def _leave_uncomputed(self, values: Any) -> None:
        if "torch" in sys.modules:
            from passlab.worker.capture import marks

            for tensor in marks.tensors_in(values):
                marks.add_provenance(tensor, NOT_COMPUTED)

    def note_tuning(self, key: str) -> None:
        launch, choice = self.launches[key], self.tuning.choice
        if choice is None:
            self._untuned.add(key)
        tunings = () if choice is None or key in self._untuned else tuple(dict.fromkeys((*launch.tunings, choice)))
        if tunings != launch.tunings:
            self.launches[key] = dataclasses.replace(launch, tunings=tunings)

    def _record(self, key: str, call: Call, describer: arguments.Describer) -> None:
        """Calls are the same only if all that is kept of them is: their contents too, and what was made up."""
        launch, size = self.launches[key], sum(describer.sizes)
        has_room = len(launch.calls) < (
            MOST_WITH_DATA if self._kept_bytes[key] + size <= _SMALL_BYTES else FEWEST_WITH_DATA
        )
        kept = range(len(call.buffers)) if has_room and size <= self.job.keep_bytes else self._index_buffers(call)
        buffers = self._buffers(describer, kept)
        made_up = [[origin for origin in buffer.origins if not is_computed(origin)] for buffer in buffers]
        identity = digest(key, call, [(each.blobs, each.unwritten) for each in buffers], made_up)
        if identity in self._calls_seen:
            return
        if len(launch.calls) >= MAX_CALLS and not self.job.checking:
            self.notes[TooManyCalls(launch.kernel, MAX_CALLS)] = None
            return
        self._calls_seen.add(identity)
        self._kept_bytes[key] += size if kept else 0
        call = dataclasses.replace(call, buffers=buffers, location=caller())
        self.launches[key] = dataclasses.replace(launch, calls=(*launch.calls, call))

    def _buffers(self, describer: arguments.Describer, kept: Collection[int]) -> tuple[Buffer, ...]:
        return tuple(
            self.mark(Buffer(size, self.blobs.put(self.read(address, size)) if at in kept else None), owner)
            for at, (address, size, owner) in enumerate(zip(describer.addresses, describer.sizes, describer.owners))
        )

    def _index_buffers(self, call: Call) -> Collection[int]:
        """Those that `check` may compute addresses from."""
        integral = (each.buffer for each in call.tensors.values() if "int" in each.dtype or each.dtype == "bool")
        return {at for at in integral if self.job.checking and call.buffers[at].size <= _MOST_INDEX_BYTES}

    def read(self, address: int, size: int) -> bytes | bytearray | memoryview:
        return memoryview((ctypes.c_char * size).from_address(address)) if size else b""

    def mark(self, buffer: Buffer, tensor: Any) -> Buffer:
        from passlab.worker.capture import marks

        origins = tuple(sorted(marks.provenance([tensor]).origins))
        if holes := marks.holes(tensor):
            stored = holes.stored(self.blobs) if buffer.blob else None
            buffer = dataclasses.replace(buffer, unwritten=holes.is_whole, holes=stored)
        return dataclasses.replace(buffer, origins=origins, may_be_a_base=marks.is_exposed_with_another(tensor))

    def on_host(self, call: Call, describer: arguments.Describer) -> tuple[str, ...]:
        """A script for Triton's interpreter has its tensors there by right. An empty one is a null pointer."""
        if not call.tensors or InterpreterIgnored() in self.notes:
            return ()
        from passlab.worker.capture import marks

        owners = {name: describer.owners[each.buffer] for name, each in call.tensors.items() if 0 not in each.shape}
        return tuple(name for name, owner in owners.items() if marks.on_host(owner) and not marks.is_pinned(owner))

    def before_call(self, key: str, describer: arguments.Describer) -> None:
        pass

    def make_tensor_map(self) -> None:
        """The script asks the driver to encode a TMA descriptor into memory of its own."""
        self.tensor_map = self.tensor_map or StandInUsed(StandIn.TENSOR_MAP, caller())

    def perform(self, key: str, call: Call, describer: arguments.Describer, stream: int | None) -> None:
        """Nothing runs here. Unless the parent has the outputs, all that the kernel could write is uncomputed."""
        if "torch" not in sys.modules:
            return
        from passlab.worker.capture import marks
        from passlab.worker.capture.holes import Holes

        if self.job.fill and self.tuning.config and self._is_too_large(key):
            self._trial_was_rejected = True
            return
        answer = self._ask_for_outputs(key, call, describer) if self.job.fill else Outputs()
        if answer.rejected and self.tuning.config:  # The autotuner skips it, so it writes nothing.
            self._trial_was_rejected = True
            return
        names = {tensor.buffer: name for name, tensor in call.tensors.items()}
        read = marks.provenance(describer.owners[at] for at in answer.read)
        prefix = COMPUTED if answer.complete and not (read.made_up or call.after or answer.reads_unwritten) else ""
        for number, blob in (answer.written or {}).items():
            at, data = int(number), self.blobs.get(blob)
            ctypes.memmove(describer.addresses[at], data, len(data))
            earlier = Provenance() if at in answer.replaced else marks.provenance([describer.owners[at]])
            origins = earlier.origins | {f"{prefix}{key}:{names[at]}"}
            rounding = max(answer.rounding[number], read.rounding, earlier.rounding)
            marks.set_provenance(describer.owners[at], Provenance(origins, rounding))
            left = answer.holes.get(number)
            marks.set_holes(describer.owners[at], Holes(len(data), self.blobs.get(left)) if left else None)
        if not answer.complete:  # Programs that were not evaluated may write to other buffers, too.
            for name in call.tensors.keys() & (self.written(key).arguments if self.job.fill else call.tensors):
                marks.add_provenance(
                    describer.owners[call.tensors[name].buffer], Provenance(frozenset({f"{key}:{name}"}))
                )
        if not answer.complete and marks.exposed and (written := self.written(key)).anywhere:
            origins = frozenset(f"{key}:{name}" for name in written.arguments)
            marks.add_provenance_to_exposed(Provenance(origins or frozenset({SKIPPED})))

    def _is_too_large(self, key: str) -> bool:
        binary = self.build(key).binary
        return bool(binary and excess(self.launches[key].arch or self.job.device.arch, binary))

    def _ask_for_outputs(self, key: str, call: Call, describer: arguments.Describer) -> Outputs:
        self._fills += 1
        if self._fills > MAX_FILLS or sum(describer.sizes) > self.job.keep_bytes:
            return Outputs()
        buffers = self._buffers(describer, kept=range(len(call.buffers)))
        launch = dataclasses.replace(self.launches[key], calls=(dataclasses.replace(call, buffers=buffers),))
        return expect(Outputs, self.ask(NeedsOutputs(launch)))

    def time_config(self, tuner: Any, config: Any, try_it: Any) -> float:
        """Every config is launched once, and all tie, so the first that is not known to be rejected is chosen."""
        self._trial_was_rejected = False
        try_it()
        return float("inf") if self._trial_was_rejected else 1.0


def _has_allocator() -> bool:
    """Releases before 3.3 need none."""
    allocation = sys.modules.get("triton.runtime._allocation")
    if allocation is None:
        return True
    held = allocation._allocator
    return not isinstance(held.get() if isinstance(held, contextvars.ContextVar) else held, allocation.NullAllocator)


def _from_kernel(src: Any, options: dict[str, Any]) -> tuple[Source, Launch]:
    function = src.fn
    identity = src.hash()  # Also makes Triton find the globals that the kernel uses.
    used = used_globals(function)
    values = [arguments.constant_text(value) for _, _, value in used if not callable(value) or hasattr(value, "value")]
    place = definition(function)
    launch = Launch("", digest(identity, place, values), function.__name__, place, arguments.parameters_of(src))
    return Source(src, options, bindings=used), launch


def _from_file(path: str, options: dict[str, Any]) -> tuple[Source, Launch]:
    with open(path, encoding="utf-8") as file:
        text = file.read()
    for option in ("warps", "ctas"):
        if stated := re.search(rf'num-{option}"? = (\d+)', text):
            options[f"num_{option}"] = int(stated[1])
    name = re.search(r"tt\.func (?:public )?@(\w+)", text)
    source = Source(IrSource(text, os.path.basename(path), "llir" if path.endswith(".ttgir") else "ttgir"), options)
    return source, Launch("", digest(text), name[1] if name else os.path.basename(path), caller())


def _compiler_environment() -> list[tuple[str, str]]:
    from triton._C.libtriton import get_cache_invalidating_env_vars

    return sorted(get_cache_invalidating_env_vars().items())
