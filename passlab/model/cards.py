"""The cards that people have: their names, and what a script is told of each architecture."""

from __future__ import annotations

import re

from passlab.model.errors import PasslabError
from passlab.model.target import AMD_PROCESSOR, Device, Target

_OLDEST = 70
# By processor: a card, its multiprocessors, the KiB of shared memory for a block, and the names that stand for it.
_CARDS: dict[int | str, tuple[str, int, int, str]] = {
    70: ("Tesla V100-SXM2-32GB", 80, 96, "volta v100"),
    72: ("Xavier", 8, 96, "xavier"),
    75: ("Tesla T4", 40, 64, "turing t4"),
    80: ("NVIDIA A100-SXM4-80GB", 108, 163, "ampere a100 a800 a30"),
    86: ("NVIDIA A10", 72, 99, "a10 a10g a40 a4000 a5000 a6000"),
    87: ("Orin", 16, 163, "orin"),
    89: ("NVIDIA L40S", 142, 99, "ada l4 l20 l40 l40s rtx6000ada"),
    90: ("NVIDIA H100 80GB HBM3", 132, 227, "hopper h100 h200 h800 h20 gh200"),
    100: ("NVIDIA B200", 148, 227, "b100 b200 gb200"),
    103: ("NVIDIA B300", 148, 227, "b300 gb300"),
    110: ("NVIDIA Thor", 20, 227, "thor"),
    120: ("NVIDIA GeForce RTX 5090", 170, 99, "rtxpro6000"),
    121: ("NVIDIA GB10", 48, 99, "gb10 dgxspark"),
    "gfx908": ("AMD Instinct MI100", 120, 64, "mi100"),
    "gfx90a": ("AMD Instinct MI250X", 110, 64, "cdna2 mi210 mi250 mi250x"),
    "gfx942": ("AMD Instinct MI300X", 304, 64, "cdna3 mi300 mi300a mi300x mi308x mi325x"),
    "gfx950": ("AMD Instinct MI355X", 256, 160, "cdna4 mi350 mi350x mi355 mi355x"),
    "gfx1100": ("AMD Radeon RX 7900 XTX", 48, 64, "gfx11 rdna3 rx7900xt rx7900xtx w7900"),
    "gfx1101": ("AMD Radeon RX 7800 XT", 30, 64, "rx7700xt rx7800xt"),
    "gfx1102": ("AMD Radeon RX 7600", 16, 64, "rx7600"),
    "gfx1151": ("AMD Radeon 8060S", 20, 64, "strixhalo"),
    "gfx1200": ("AMD Radeon RX 9060 XT", 16, 64, "rx9060xt"),
    "gfx1201": ("AMD Radeon RX 9070 XT", 32, 64, "gfx12 rdna4 rx9070 rx9070xt r9700"),
    "gfx1250": ("AMD gfx1250", 256, 320, ""),
}
_GEFORCE = {"20": 75, "30": 86, "40": 89, "50": 120}  # By series.
NAMED = {name: Target.from_json(processor) for processor, card in _CARDS.items() for name in card[-1].split()}
# One for each of the paths that Triton's passes take.
ALL_ARCHS = tuple(map(Target.from_json, (80, 89, 90, 100, 120, "gfx90a", "gfx942", "gfx950", "gfx1100", "gfx1201")))


def has_a_card(arch: Target) -> bool:
    return arch.processor in _CARDS


def typical_device(arch: Target) -> Device:
    if arch.processor not in _CARDS:
        return Device(arch, f"AMD {arch}", 32, 64 << 10) if arch.is_amd else Device(arch, f"NVIDIA {arch}", 132, None)
    name, multiprocessors, shared_kib, _ = _CARDS[arch.processor]
    return Device(arch, name, multiprocessors, shared_kib << 10)


def parse_arch(text: str) -> Target:
    """An architecture's name, or a card's, such as `H100` or `RTX 5090`."""
    name = re.sub(r"nvidia|geforce|tesla|amd|instinct|radeon|[\s_-]", "", text.lower().partition(":")[0])
    if name in NAMED:
        return NAMED[name]
    if (geforce := re.fullmatch(r"rtx(\d0)[5-9]0(?:ti)?(?:super)?d?", name)) and geforce[1] in _GEFORCE:
        return Target.sm(_GEFORCE[geforce[1]])
    if re.fullmatch(AMD_PROCESSOR, name):
        return Target("hip", name)
    if not (match := re.fullmatch(r"(?:sm)?(\d{2,3})[af]?", name)):
        raise PasslabError(f"unknown architecture {text!r}; the known ones are {_listing()}")
    if int(match[1]) < _OLDEST:
        raise PasslabError(f"unknown architecture {text!r}: Triton 3 needs sm_{_OLDEST} or later")
    return Target.sm(int(match[1]))


def parse_archs(text: str) -> list[Target]:
    """One name, which may be `all`."""
    return list(ALL_ARCHS) if text.strip().lower() == "all" else [parse_arch(text)]


def _listing() -> str:
    series = {processor: f" rtx{name}80" for name, processor in _GEFORCE.items()}
    names = {Target.from_json(each): (card[-1] + series.get(each, "")).split() for each, card in _CARDS.items()}  # type: ignore[arg-type]
    return ", ".join(f"{arch} ({' '.join(cards)})" if cards else str(arch) for arch, cards in names.items())
