"""Bundles: one zip file with the verdicts, binaries, launch records and inputs of a sweep. See docs/formats.md."""

from __future__ import annotations

import dataclasses
import json
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from passlab.model.codec import decode, encode
from passlab.model.errors import PasslabError, disk_full
from passlab.model.files import Blobs, replacing
from passlab.model.launch import Call
from passlab.model.migration import stored_depth, stored_symptom
from passlab.model.outcome import Result, Sweep
from passlab.model.version import __version__
from passlab.model.worded import Symptom, Worded

FORMAT = 1
MANIFEST = "passlab-bundle.json"
_MOST_MANIFEST_BYTES = 128 << 20  # Some 40,000 cells.
_COMPRESSIONS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)  # zipfile inflates the others with no limit.


def write_bundle(path: Path, sweep: Sweep, blobs: Blobs) -> None:
    """The facts in `sweep` must have been put into words, by `report.stored.in_words`."""
    symptoms = [result.symptom for result in sweep.results]
    manifest = {"format": FORMAT, "passlab": __version__, "sweep": encode(sweep), "symptoms": encode(symptoms)}
    text = json.dumps(manifest)
    if len(text) > _MOST_MANIFEST_BYTES:
        raise PasslabError(f"{len(sweep.results)} cells are too many for one bundle")
    with replacing(path) as draft, zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(MANIFEST, text)
        for name in dict.fromkeys(blob_names(sweep.results)):
            archive.write(blobs.path(name), f"blobs/{name}")


def read_bundle(path: Path, blobs: Blobs) -> Sweep:
    """Unpacks the blobs into `blobs`, checking each against its name."""
    if not path.is_file():
        raise PasslabError(f"{path}: {'is a folder, not a bundle' if path.is_dir() else 'no such file'}")
    try:
        with zipfile.ZipFile(path) as archive:
            if any(part.compress_type not in _COMPRESSIONS for part in archive.infolist()):
                raise ValueError("it uses another kind of compression")
            sweep = _read_manifest(path, json.loads(_part(archive, MANIFEST, _MOST_MANIFEST_BYTES)))
            for name in dict.fromkeys(blob_names(sweep.results)):
                with archive.open(f"blobs/{name}") as part:
                    found = blobs.put_stream(part)
                if found != name:
                    raise ValueError("a part does not match its checksum")
        for call in _calls(sweep.results):
            _check_call(call, blobs)
    except (zipfile.BadZipFile, zlib.error, KeyError, ValueError, EOFError, OSError, RuntimeError) as error:
        if disk_full(error):
            raise
        raise PasslabError(f"{path} is damaged, or not a passlab bundle: {error}") from None
    return sweep


def _part(archive: zipfile.ZipFile, name: str, most: int) -> bytes:
    """The size that an archive states may be false, so it is the reading that is limited."""
    with archive.open(name) as part:
        data = part.read(most + 1)
    if len(data) > most:
        raise ValueError(f"its {name} is larger than {most >> 20} MB")
    return data


def _read_manifest(path: Path, manifest: object) -> Sweep:
    if not isinstance(manifest, dict) or type(manifest.get("format")) is not int:
        raise ValueError("it states no format version")
    if manifest["format"] > FORMAT:
        raise PasslabError(f"{path} is a version {manifest['format']} bundle, from a newer passlab; upgrade to run it")
    sweep = decode(Sweep, manifest["sweep"])
    symptoms = decode(tuple[Symptom | None, ...], manifest.get("symptoms", [None] * len(sweep.results)))
    results = (_restored(result, symptom) for result, symptom in zip(sweep.results, symptoms, strict=True))
    return dataclasses.replace(sweep, results=tuple(results))


def _restored(result: Result, symptom: Symptom | None) -> Result:
    message = result.message
    if isinstance(message, Worded):
        message = Worded(message.text, stored_symptom(result.status, message.text, symptom))
    depth = stored_depth(result.status, result.ran, result.verified, result.checked_through)
    return dataclasses.replace(result, message=message, checked_through=depth)


def _check_call(call: Call, blobs: Blobs) -> None:
    if len(call.grid) != 3 or any(not 0 <= tensor.buffer < len(call.buffers) for tensor in call.tensors.values()):
        raise ValueError("a launch record contradicts itself")
    if any(blobs.path(blob).stat().st_size != buffer.size for buffer in call.buffers for blob in buffer.blobs):
        raise ValueError("an input has the wrong size")


def _calls(results: Sequence[Result]) -> Iterator[Call]:
    return (call for result in results if result.cell.launch for call in result.cell.launch.calls)


def blob_names(results: Sequence[Result]) -> Iterator[str]:
    for result in results:
        if result.binary:
            yield from result.binary.blobs
    yield from (blob for call in _calls(results) for buffer in call.buffers for blob in buffer.blobs)
