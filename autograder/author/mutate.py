"""Break the reference in every small way, to find what the catalogue's author did not think of."""

import ast
import copy
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass

from autograder.author.catalogue import Entry
from autograder.author.markers import SOLUTION

OPERATORS: dict[type, list[type]] = {
    ast.Add: [ast.Sub],
    ast.Sub: [ast.Add],
    ast.Mult: [ast.Div],
    ast.Div: [ast.Mult, ast.FloorDiv],
    ast.FloorDiv: [ast.Mult],
    ast.Pow: [ast.Mult],
    ast.BitAnd: [ast.BitOr],
    ast.And: [ast.Or],
    ast.Or: [ast.And],
    ast.Eq: [ast.NotEq],
    ast.NotEq: [ast.Eq],
    ast.Lt: [ast.LtE],
    ast.LtE: [ast.Lt],
    ast.Gt: [ast.GtE],
    ast.GtE: [ast.Gt, ast.Eq],
    ast.In: [ast.NotIn],
    ast.NotIn: [ast.In],
}
NAMES = {"min": "max", "max": "min", "sum": "len", "sorted": "list"}


@dataclass(frozen=True)
class Mutant(Entry):
    span: tuple[int, int] = (0, 0)
    code: str = ""

    def apply(self, text: str) -> str:
        return text[: self.span[0]] + self.code + text[self.span[1] :]


def mutants_of(text: str) -> Iterator[Mutant]:
    """One for each small change to a solution in this file."""
    for block in SOLUTION.finditer(text):
        tree = ast.parse(textwrap.dedent(block["body"]))
        for index, node in enumerate(ast.walk(tree)):
            for variant in _variants(node):
                changed = copy.deepcopy(tree)
                target = list(ast.walk(changed))[index]
                target.__class__, target.__dict__ = type(variant), vars(variant)
                code = textwrap.indent(ast.unparse(changed), block["indent"]) + "\n"
                name = " -> ".join(" ".join(ast.unparse(n).split())[:70] for n in (node, variant))
                yield Mutant(name, block["task"], span=block.span("body"), code=code)


def _variants(node: ast.AST) -> Iterator[ast.AST]:
    def but(**fields: object) -> ast.AST:
        variant = copy.copy(node)
        vars(variant).update(fields)
        return variant

    match node:
        case ast.BinOp(op=op, left=left, right=right):
            yield from (but(op=other()) for other in OPERATORS.get(type(op), []))
            yield from (left, right)
        case ast.BoolOp(op=op, values=values):
            yield from (but(op=other()) for other in OPERATORS[type(op)])
            yield from values
        case ast.Compare(ops=[op]):
            yield from (but(ops=[other()]) for other in OPERATORS.get(type(op), []))
        case ast.UnaryOp(operand=operand):
            yield operand
        case ast.Constant(value=bool(value)):
            yield but(value=not value)
        case ast.Constant(value=int(value) | float(value)):
            yield from (but(value=value + step) for step in (1, -1))
        case ast.Name(id=name) if name in NAMES:
            yield but(id=NAMES[name])
        case ast.Call(args=arguments, keywords=keywords):
            if len(arguments) > 1:
                yield but(args=[arguments[1], arguments[0], *arguments[2:]])
            if arguments:
                yield arguments[0]
            yield from (but(keywords=[k for k in keywords if k is not out]) for out in keywords)
        case ast.Expr() | ast.If() | ast.AugAssign():
            yield ast.Pass()
