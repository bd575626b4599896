"""Sizes that depend on each other, as linear expressions such as `past + seq` or `height / 8`."""

import ast
import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from fractions import Fraction

# What a model leaves open is a number of variables. Each is known by a number and not by an axis's
# name, since many axes have none and the gate may replace one.
Variable = int
BATCH, PAST = 0, 1
Sizes = Mapping[Variable, int]


@dataclass(frozen=True)
class Size:
    """A sum of multiples of variables and a constant, rounded down."""

    terms: tuple[tuple[Variable, Fraction], ...] = ()
    offset: Fraction = Fraction(0)

    @classmethod
    def of(cls, variable: Variable) -> "Size":
        return cls(((variable, Fraction(1)),))

    @classmethod
    def fixed(cls, number: float) -> "Size":
        return cls((), Fraction(number))

    @property
    def variables(self) -> list[Variable]:
        return [variable for variable, _ in self.terms]

    def __add__(self, other: "Size") -> "Size":
        terms = dict(self.terms)
        for variable, factor in other.terms:
            terms[variable] = terms.get(variable, Fraction(0)) + factor
        kept = tuple(sorted(term for term in terms.items() if term[1]))
        return Size(kept, self.offset + other.offset)

    def __mul__(self, number: Fraction) -> "Size":
        terms = tuple((variable, factor * number) for variable, factor in self.terms if number)
        return Size(terms, self.offset * number)

    def is_known(self, sizes: Sizes) -> bool:
        return all(variable in sizes for variable in self.variables)

    def at(self, sizes: Sizes) -> int:
        return math.floor(sum((factor * sizes[v] for v, factor in self.terms), self.offset))


def solve(equations: Iterable[tuple[Size, int]], known: Sizes | None = None) -> dict[Variable, int]:
    """The variables that give these sizes. Of two equations that disagree, the simpler one counts.

    A sum of two unknowns, such as a mask's `past + seq`, is split in half.
    """
    sizes, waiting = dict(known or {}), list(equations)
    while waiting := [(size, total) for size, total in waiting if not size.is_known(sizes)]:
        size, total = min(waiting, key=lambda pair: _difficulty(pair[0], sizes))
        *others, (variable, factor) = (term for term in size.terms if term[0] not in sizes)
        rest = total - size.offset - sum(f * sizes[v] for v, f in size.terms if v in sizes)
        sizes[variable] = max(0, math.ceil(rest / factor / (1 + len(others))))
    return sizes


def _difficulty(size: Size, sizes: Sizes) -> tuple[int, bool]:
    unknown = [factor for variable, factor in size.terms if variable not in sizes]
    return len(unknown), unknown[0] != 1


def read_relation(name: str, lookup: Callable[[str], Size]) -> Size | None:
    """An axis's name as an expression, or None if it is a plain name or is not linear.

    `lookup` gives the size behind each name in it, and raises KeyError if there is none.
    """
    try:
        tree = ast.parse(name.strip(), mode="eval").body
        size = None if isinstance(tree, ast.Name) else _evaluate(tree, lookup)
    except (SyntaxError, ValueError, KeyError, ZeroDivisionError, RecursionError, MemoryError):
        return None
    return size if size and size.terms else None


def _evaluate(node: ast.expr, lookup: Callable[[str], Size]) -> Size:
    match node:
        case ast.Name(name):
            return lookup(name)
        case ast.Constant(int(number)):
            return Size.fixed(number)
        case ast.UnaryOp(ast.USub(), operand):
            return _evaluate(operand, lookup) * Fraction(-1)
        case ast.Call(ast.Name("floor"), [operand]):
            return _evaluate(operand, lookup)
        case ast.Call(ast.Name("ceil" | "ceiling"), [operand]):
            size = _evaluate(operand, lookup)
            step = math.lcm(size.offset.denominator, *(f.denominator for _, f in size.terms))
            return size + Size((), 1 - Fraction(1, step))
        case ast.BinOp(first, operator, second):
            left, right = _evaluate(first, lookup), _evaluate(second, lookup)
            if isinstance(operator, ast.Add | ast.Sub):
                return left + right * Fraction(1 if isinstance(operator, ast.Add) else -1)
            if isinstance(operator, ast.Mult) and not (left.terms and right.terms):
                return left * right.offset if left.terms else right * left.offset
            if isinstance(operator, ast.Div | ast.FloorDiv) and not right.terms:
                return left * (1 / right.offset)
    raise ValueError("not linear")
