"""A program as the script that a person would write for it, and the size of that script."""

from __future__ import annotations

import ast
import builtins
import collections
import dataclasses
import io
import keyword
import math
import re
import tokenize
from collections.abc import Callable, Iterable

from passlab.model.errors import PasslabError
from passlab.model.launch import Buffer, Call, Descriptor, Launch, Parameter, Scalar, Tensor
from passlab.model.launch_options import KEYWORDS
from passlab.model.program import TORCH_TYPES, Program

WIDTH = 100
_MOST_ELEMENTS = 1 << 20
_MOST_LISTED = 256
_DESCRIPTOR_IMPORT = "from triton.tools.tensor_descriptor import TensorDescriptor"
_GLUON_DESCRIPTOR_IMPORT = "from triton.experimental.gluon.nvidia.hopper import TensorDescriptor"
_ALLOCATOR = 'triton.set_allocator(lambda size, *_: torch.empty(size, dtype=torch.int8, device="cuda"))'


def with_arguments(program: Program, launch: Launch) -> Program:
    """Adds stand-ins for the run-time arguments, which Triton specialises as it did the user's own."""
    return _with_leaves(program, launch, _stand_ins(program, launch, launch.calls[0] if launch.calls else None))


def _stand_ins(program: Program, launch: Launch, call: Call | None) -> dict[str, str]:
    return {each.name: program.arguments.get(each.name) or _stand_in(each, call) for each in launch.parameters}


def _with_leaves(program: Program, launch: Launch, leaves: dict[str, str]) -> Program:
    descriptors = [each.type for each in launch.parameters if each.type.startswith("tensordesc")]
    needed = [_GLUON_DESCRIPTOR_IMPORT if "Layout" in kind else _DESCRIPTOR_IMPORT for kind in descriptors]
    program = dataclasses.replace(program, arguments=_nested(leaves), imports=(*program.imports, *needed))
    for name in [name for name in program.arguments if name in KEYWORDS or name in program.options]:
        program = _renamed(program, name)
    return program


def _renamed(program: Program, old: str) -> Program:
    """A parameter with the name of a launch option gets another, so that each can have a value of its own."""
    taken, new = set(re.findall(r"\w+", " ".join(program.definitions))), old.upper()
    while new in taken:
        new += "_"
    kernel = kernel_of(program)
    for node in ast.walk(kernel):
        if isinstance(node, ast.arg) and node.arg == old:
            node.arg = new
        elif isinstance(node, ast.Name) and node.id == old:
            node.id = new
    for node in (node for decorator in kernel.decorator_list for node in ast.walk(decorator)):
        if isinstance(node, ast.Constant) and node.value == old:  # As in `do_not_specialize`.
            node.value = new
    arguments = {new if name == old else name: value for name, value in program.arguments.items()}
    definitions = (*program.definitions[:-1], ast.unparse(kernel))
    return dataclasses.replace(program, definitions=definitions, arguments=arguments)


def with_data(
    program: Program, launch: Launch, call: Call, read: Callable[[str], bytes] | None, zeros: bool = True
) -> Program:
    """For a failure that shows in running: the call's own grid, scalars and sizes, with zeros and ones for data.

    Those keep most arithmetic exact. With `read`, short integer tensors keep their values, as indices need to.
    Without `zeros`, ones and twos take their place.
    """
    leaves = _stand_ins(program, launch, call)
    for name, argument in call.arguments.items():
        if isinstance(argument, Scalar) and name not in program.arguments:
            leaves[name] = repr(argument.value).replace("inf", "float('inf')").replace("nan", "float('nan')")
        elif isinstance(argument, Tensor) and not argument.reinterpreted:
            leaves[name] = _filled(argument, call.buffers[argument.buffer], read)
    blank = r"torch\.zeros\(([\d, ]+), (?:dtype=(torch\.\w+), )?device='cuda'\)"
    leaves = {
        name: re.sub(blank, lambda old: _random(f"({old[1]},)", old[2] or "torch.float32"), text)
        for name, text in leaves.items()
    }
    if not zeros:
        leaves = {name: text.replace("torch.randint(2, ", "torch.randint(1, 3, ") for name, text in leaves.items()}
    grid = call.grid[: max((axis for axis in range(3) if call.grid[axis] > 1), default=0) + 1]
    return dataclasses.replace(_with_leaves(program, launch, leaves), grid=grid)


def _filled(tensor: Tensor, buffer: Buffer, read: Callable[[str], bytes] | None) -> str:
    bits = re.search(r"\d+", tensor.dtype)
    width = int(bits[0]) // 8 if bits else 1
    count, start = buffer.size // width, f"[{tensor.offset // width}:]" * bool(tensor.offset)
    if read and buffer.blob and tensor.dtype in ("int32", "int64") and 0 < count <= _MOST_LISTED:
        values = memoryview(read(buffer.blob)).cast("i" if width == 4 else "q").tolist()
        return f"torch.tensor({values}).to('cuda', torch.{tensor.dtype}){start}"
    return _random(f"({count},)", f"torch.{tensor.dtype}") + start


def _random(shape: str, dtype: str) -> str:
    """Drawn on the CPU, so that every machine gets the same numbers."""
    return f"torch.randint(2, {shape}).to('cuda', {dtype})"


def _nested(leaves: dict[str, str]) -> dict[str, str]:
    groups: dict[str, dict[str, str]] = {}
    for name, text in leaves.items():
        head, _, rest = name.partition(".")
        groups.setdefault(head, {})[rest] = text
    return {head: items.get("") or f"({', '.join(_nested(items).values())},)" for head, items in groups.items()}


def _stand_in(parameter: Parameter, call: Call | None) -> str:
    argument = call.arguments.get(parameter.name) if call else None
    if isinstance(argument, Descriptor):
        layout = re.search(r"\],(\w+Layout.*)>$", parameter.type)
        base = _tensor(argument.base.dtype, ", ".join(map(str, argument.shape)))
        return (
            f"TensorDescriptor.from_tensor({base}, {list(argument.block_shape)}{f', gl.{layout[1]}' if layout else ''})"
        )
    if parameter.type.startswith("*"):
        element = parameter.type.lstrip("*k")
        size = min(math.prod(argument.shape), _MOST_ELEMENTS) if isinstance(argument, Tensor) else 1024
        tensor = _tensor(TORCH_TYPES.get(element, "int8"), str(size + 1 - parameter.divisible))
        tensor += "" if parameter.divisible else "[1:]"
        return (
            tensor if element in TORCH_TYPES else f"triton.reinterpret({tensor}, tl.{element.replace('fp', 'float')})"
        )
    if parameter.type not in TORCH_TYPES:
        raise PasslabError(f"passlab cannot write a stand-in for the argument {parameter.name} ({parameter.type})")
    if parameter.type in ("i1", "u1"):
        return "True"
    if parameter.type[0] in "fb":
        return "1.0"
    value = argument.value if isinstance(argument, Scalar) else 2 ** (31 * (parameter.type[1:] == "64")) * 16
    return str(value + (not parameter.divisible and not isinstance(argument, Scalar)))


def _tensor(dtype: str, sizes: str) -> str:
    return f"torch.zeros({sizes}, {'' if dtype == 'float32' else f'dtype=torch.{dtype}, '}device='cuda')"


def kernel_of(program: Program) -> ast.FunctionDef:
    kernel = ast.parse(program.definitions[-1]).body[0]
    assert isinstance(kernel, ast.FunctionDef)
    return kernel


def render(program: Program, tidy: bool = False) -> str:
    """`tidy` changes only quotes and line breaks; the positions in `Program.facts` are for the plain text."""
    code = "\n\n\n".join([*program.definitions, "\n".join(_host_lines(program))])
    used = set(re.findall(r"\w+", code))
    imports = {*program.imports, "import torch", "import triton", "import triton.language as tl"}
    imports = {line for line in imports if line.split()[-1].partition(".")[0] in used}
    settings = "".join(f"os.environ[{name!r}] = {value!r}\n" for name, value in program.environment.items())
    head = "\n".join(sorted(imports, key=lambda line: (line.startswith("from"), line)))
    text = (f"import os\n\n{settings}\n" if settings else "") + f"{head}\n\n\n{code}\n"
    return _tidied(text) if tidy else text


def _host_lines(program: Program) -> list[str]:
    kernel = kernel_of(program)
    lines = [_ALLOCATOR] if any("make_tensor_descriptor" in text for text in program.definitions) else []
    taken = {kernel.name, "torch", "triton", "tl"} | {re.findall(r"\w+", text)[0] for text in program.definitions}
    lines += ["torch.manual_seed(0)"] * any("randint" in text for text in program.arguments.values())
    words, named, variables = [], False, {}
    for parameter in kernel.args.args:
        value = program.arguments[parameter.arg]
        named = named or "constexpr" in ast.unparse(parameter.annotation or ast.Name(""))
        if "torch." in value:
            variable = parameter.arg.removesuffix("_ptr") or parameter.arg
            while variable in taken or not is_free_name(variable):
                variable += "_"
            taken.add(variable)
            lines.append(f"{variable} = {value}")
            value = variables[parameter.arg] = variable
        words.append(f"{parameter.arg}={value}" if named else value)
    words += [f"{name}={value}" for name, value in program.options.items()]
    ending = [program.ending.format_map(collections.defaultdict(str, variables))] if program.ending else []
    return [*lines, f"{kernel.name}[{program.grid}]({', '.join(words)})", *ending]


def is_free_name(name: str) -> bool:
    return name.isidentifier() and not keyword.iskeyword(name) and not hasattr(builtins, name)


def _tidied(text: str) -> str:
    lines = (re.sub(r"'([\w .:-]*)'", r'"\1"', line) if '"' not in line else line for line in text.splitlines())
    return "".join(_wrapped(line) + "\n" for line in lines)


def _wrapped(line: str) -> str:
    """Breaks a long signature or launch inside its last brackets."""
    found = re.fullmatch(r"(def \w+\(|\w+\[\(.*?\)\]\()([^'\"]*)(\):?)", line)
    if len(line) <= WIDTH or not found:
        return line
    rows = [""]
    for word in found[2].split(", "):
        if len(rows[-1] + word) > WIDTH - 6:
            rows.append("")
        rows[-1] += word + ", "
    return "\n".join([found[1], *(f"    {row.rstrip()}" for row in rows if row), found[3]])


def count_tokens(source: str) -> int:
    ignored = (tokenize.COMMENT, tokenize.NL, tokenize.NEWLINE, tokenize.INDENT, tokenize.DEDENT, tokenize.ENDMARKER)
    return sum(token.type not in ignored for token in tokenize.generate_tokens(io.StringIO(source).readline))


def count_statements(definitions: Iterable[str]) -> int:
    nodes = (node for text in definitions for node in ast.walk(ast.parse(text)))
    return sum(isinstance(node, ast.stmt) and not isinstance(node, ast.FunctionDef) for node in nodes)


def size(program: Program) -> tuple[int, int, int, int]:
    """Fewer functions first, so that helpers are inlined; then fewer operations, less text and smaller numbers."""
    text = render(dataclasses.replace(program, ending=""))
    code = "\n".join(program.definitions)
    operations = sum(_weight(node) for node in ast.walk(ast.parse(code)))
    magnitude = sum(int(number).bit_length() for number in re.findall(r"(?<![\w.])\d+(?![\w.])", text))
    magnitude += sum(side.bit_length() for side in program.grid)
    return len(re.findall(r"^\s*def ", code, re.M)), operations, len(re.findall(r"\w+|\S", text)), magnitude


def _weight(node: ast.AST) -> int:
    """A constant tensor is simpler than any other call, though it may take more words."""
    if isinstance(node, ast.Call):
        return 1 if getattr(node.func, "attr", None) in ("zeros", "full") else 2
    return (
        2 if isinstance(node, (ast.BinOp, ast.Compare, ast.Subscript, ast.AugAssign, ast.For, ast.If, ast.While)) else 0
    )
