"""Collects the launches and calls of a running script."""

from __future__ import annotations

import ctypes
import dataclasses
import os
import re
import sys
import threading
from typing import Any

from passlab.model.capture import CaptureNote, TooManyCalls
from passlab.model.codec import digest
from passlab.model.jobs import CaptureJob
from passlab.model.launch import COMPUTED, SKIPPED, Buffer, Call, Launch, Location, is_computed
from passlab.model.messages import Built, Message, NeedsBinary, NeedsOutputs, Outputs
from passlab.model.wire import Channel, expect
from passlab.worker import release
from passlab.worker.capture import arguments
from passlab.worker.capture.handle import Handle
from passlab.worker.compile.sources import SOURCES, IrSource, Source, definition, used_globals
from passlab.worker.server import serve

MAX_CALLS = 64  # Distinct calls kept for each launch,
MAX_CALLS_WITH_DATA = 8  # and those among them whose buffers are kept.
MAX_FILLS = 256  # Calls of a script whose outputs are computed.
_MOST_INDEX_BYTES = 32 << 20


class Recorder:
    def __init__(self, channel: Channel, job: CaptureJob) -> None:
        self.channel, self.job, self.blobs = channel, job, channel.blobs
        self.launches: dict[str, Launch] = {}
        self.notes: dict[CaptureNote, None] = {}
        self.config: str | None = None  # The autotune config being tried.
        self.calls_begun = self._fills = 0
        self._calls_seen: set[str] = set()
        self._built: dict[str, Built] = {}
        self._asking = threading.Lock()

    def ask(self, question: Message) -> Message:
        """Pauses the script. Until it answers, the parent may fork this process to compile."""
        with self._asking:
            self.channel.send(question)
            return serve(self.channel)

    def build(self, key: str) -> Built:
        if key not in self._built:
            self._built[key] = expect(Built, self.ask(NeedsBinary(self.launches[key])))
        return self._built[key]

    def compile(self, src: Any, target: Any = None, options: dict[str, Any] | None = None, **_: Any) -> Handle:
        """Takes the place of `triton.compile`, which is where a launch arrives once Triton has specialised it."""
        given = dict(options or {})
        source, launch = _from_file(src, given) if isinstance(src, str) else _from_kernel(src, given)
        settings = release.backend(self.job.device.arch).parse_options(dict(source.options)).__dict__
        sized = {name: settings[name] for name in ("num_warps", "num_stages")}
        others = sorted((name, repr(value)) for name, value in settings.items() if name not in sized)
        source_key = digest(launch.source_key, others, _compiler_environment(), source.policy)
        key = digest(source_key, sized)
        if key not in self.launches:
            SOURCES[key] = source
            self.launches[key] = dataclasses.replace(
                launch, key=key, source_key=source_key, num_ctas=settings["num_ctas"], config=self.config, **sized
            )
        return Handle(self, self.launches[key], src, settings)

    def refuse(self, function: Any, values: Any, options: dict[str, Any], error: Exception) -> Handle:
        """Triton turned the launch down before compiling. The script still goes on."""
        reason = f"{type(error).__name__}: {error}"
        sized = {
            name: options[name] for name in ("num_warps", "num_stages", "num_ctas") if type(options.get(name)) is int
        }
        source_key = digest(definition(function), reason)
        key = digest(source_key, sized)
        launch = Launch(key, source_key, function.__name__, caller(), config=self.config, refusal=reason, **sized)
        self.launches.setdefault(key, launch)
        self._built[key] = Built(None, {})
        if "torch" in sys.modules:
            from passlab.worker.capture import marks

            for tensor in marks.tensors_in((values, options)):
                marks.add_origins(tensor, [SKIPPED])
        return Handle(self, self.launches[key], None, sized)

    def call(self, key: str, src: Any, grid: tuple[Any, ...], stream: int | None, values: Any) -> None:
        if not hasattr(src, "fn"):  # Compiled from a file, or refused.
            return
        bound = arguments.bind(src, values)
        describer = arguments.Describer()
        described = {name: describer.describe(value) for name, value in bound.items()}
        call = Call(tuple(side.__index__() for side in grid), described, tuple(map(Buffer, describer.sizes)))
        self.calls_begun += 1
        self.before_call(key, describer)
        self._record(key, call, describer)
        self.perform(key, call, describer, stream)

    def _record(self, key: str, call: Call, describer: arguments.Describer) -> None:
        launch = self.launches[key]
        indices = self._index_tensors(call, describer) if self.job.checking else {}
        identity = digest(key, call, list(indices.values()))
        if identity in self._calls_seen:
            return
        if len(launch.calls) >= MAX_CALLS:
            self.notes[TooManyCalls(launch.kernel, MAX_CALLS)] = None
            return
        self._calls_seen.add(identity)
        with_data = len(launch.calls) < MAX_CALLS_WITH_DATA and sum(describer.sizes) <= self.job.keep_bytes
        buffers = tuple(
            Buffer(
                size, self.blobs.put(self.read(address, size)) if with_data else indices.get(at), self.origins(owner)
            )
            for at, (address, size, owner) in enumerate(zip(describer.addresses, describer.sizes, describer.owners))
        )
        call = dataclasses.replace(call, buffers=buffers, location=caller())
        self.launches[key] = dataclasses.replace(launch, calls=(*launch.calls, call))

    def _index_tensors(self, call: Call, describer: arguments.Describer) -> dict[int, str]:
        """The contents of the buffers that addresses may be computed from."""
        integral = (each.buffer for each in call.tensors.values() if "int" in each.dtype or each.dtype == "bool")
        small = (at for at in integral if describer.sizes[at] <= _MOST_INDEX_BYTES)
        return {at: self.blobs.put(self.read(describer.addresses[at], describer.sizes[at])) for at in small}

    def read(self, address: int, size: int) -> bytes | bytearray | memoryview:
        return memoryview((ctypes.c_char * size).from_address(address)) if size else b""

    def origins(self, tensor: Any) -> tuple[str, ...]:
        from passlab.worker.capture import marks

        return tuple(sorted(marks.origins([tensor])))

    def before_call(self, key: str, describer: arguments.Describer) -> None:
        pass

    def perform(self, key: str, call: Call, describer: arguments.Describer, stream: int | None) -> None:
        """Nothing runs here. Unless the parent has the outputs, all that the kernel could write is uncomputed."""
        if not call.tensors or (self.job.fill and self.config):  # An autotuner's trial leaves the inputs as they are.
            return
        from passlab.worker.capture import marks  # It needs torch, which only a script with tensors has.

        answer = self._ask_for_outputs(key, call, describer) if self.job.fill else Outputs()
        for at, blob in (answer.written or {}).items():
            data = self.blobs.get(blob)
            ctypes.memmove(describer.addresses[int(at)], data, len(data))
        inherited = {origin for origin in marks.origins(describer.owners) if not is_computed(origin)}
        for name, tensor in call.tensors.items():
            if answer.written is None or str(tensor.buffer) in answer.written:
                complete = answer.complete and not inherited
                marks.add_origins(describer.owners[tensor.buffer], [f"{COMPUTED if complete else ''}{key}:{name}"])

    def _ask_for_outputs(self, key: str, call: Call, describer: arguments.Describer) -> Outputs:
        self._fills += 1
        if self._fills > MAX_FILLS or sum(describer.sizes) > self.job.keep_bytes:
            return Outputs()
        places = zip(describer.addresses, describer.sizes)
        buffers = tuple(Buffer(size, self.blobs.put(self.read(address, size))) for address, size in places)
        launch = dataclasses.replace(self.launches[key], calls=(dataclasses.replace(call, buffers=buffers),))
        return expect(Outputs, self.ask(NeedsOutputs(launch)))

    def time_config(self, tuner: Any, config: Any, try_it: Any) -> float:
        """Every config is launched once, and all tie, so the first is chosen."""
        try_it()
        return 1.0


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


def is_machinery(filename: str) -> bool:
    """Whether a frame belongs to passlab, Triton, torch or Python itself, and not to the user."""
    packages = (sys.modules[name].__file__ or "" for name in ("passlab", "triton", "torch") if name in sys.modules)
    if filename.startswith(("<", *(os.path.dirname(path) + os.sep for path in packages))):
        return True
    return filename.startswith(os.path.dirname(os.__file__)) and "-packages" not in filename


def caller() -> Location | None:
    frame: Any = sys._getframe(1)
    while frame and is_machinery(frame.f_code.co_filename):
        frame = frame.f_back
    return frame and Location(frame.f_code.co_filename, frame.f_lineno)
