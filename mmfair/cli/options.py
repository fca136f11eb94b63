"""The flags that several commands share, and the checks that every command gets."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
import numpy as np

from mmfair.cli.table import header_key
from mmfair.cli.writing import check_outputs

Decorator = Callable[[Any], Any]


class File(click.Path):
    """A path that a command reads or, with ``written``, writes."""

    def __init__(self, *suffixes: str, written: bool = False, folders: bool = False) -> None:
        super().__init__(exists=not written, dir_okay=folders, path_type=Path)
        self.suffixes, self.written = suffixes, written

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        suffix = Path(value).suffix.lower()
        if self.suffixes and suffix not in self.suffixes:
            self.fail(f"end the name with one of {', '.join(self.suffixes)}.", param, ctx)
        if suffix in (".xls", ".xlsm", ".ods", ".numbers", ".parquet", ".zip"):
            self.fail(f"{suffix} files are not supported. Use .csv, .csv.gz or .xlsx.", param, ctx)
        return super().convert(value, param, ctx)


INPUT, OUTPUT = File(), File(written=True)
POSITIVE = click.FloatRange(0, min_open=True)
FRACTION = click.FloatRange(0, 1, min_open=True, max_open=True)


def input_files(ctx: click.Context | None = None) -> list[Path]:
    """Those that the running command reads."""
    ctx = ctx or click.get_current_context()
    read = (p for p in ctx.command.params if isinstance(p.type, File) and not p.type.written)
    given = (ctx.params[p.name or ""] for p in read)
    return [
        path for paths in given for path in (paths if isinstance(paths, tuple) else [paths]) if path
    ]


class Command(click.Command):
    """Checks all its output paths before any work is done."""

    def invoke(self, ctx: click.Context) -> Any:
        written = (p for p in self.params if isinstance(p.type, File) and p.type.written)
        outputs = {p.opts[0]: path for p in written if (path := ctx.params[p.name or ""])}
        check_outputs(outputs, input_files(ctx))
        return super().invoke(ctx)


def names(flag: str, help: str, *, required: bool = False) -> Decorator:
    """A flag that takes names separated by commas, and may be repeated."""

    def split(ctx: click.Context, param: click.Parameter, given: tuple[str, ...]) -> list[str]:
        found = [name.strip() for text in given for name in text.split(",") if name.strip()]
        if given and not found:
            raise click.BadParameter("give at least one name.")
        columns = {header_key(name): name for name in found}
        if len(columns) < len(set(found)):
            raise click.BadParameter("two of these differ only in case or spacing. Rename one.")
        return list(columns.values())

    return click.option(
        flag, metavar="A,B", multiple=True, required=required, callback=split, help=help
    )


def answer_files(flag: str, name: str, help: str, *, required: bool = False) -> Decorator:
    """A flag for a panel's files, which may be repeated or name a folder of them."""

    def listed(
        ctx: click.Context, param: click.Parameter, given: tuple[Path, ...]
    ) -> tuple[Path, ...]:
        files: list[Path] = []
        for path in given:
            sheets = (
                p
                for p in sorted(path.glob("[!.~]*"))
                if p.suffix.lower() in (".csv", ".tsv", ".gz", ".xlsx")
            )
            if not (found := list(sheets) if path.is_dir() else [path]):
                raise click.BadParameter(f"the folder {path} has no .csv or .xlsx files.")
            files += found
        ctx.meta[flag] = given
        return tuple(files)

    help = f"{help} Repeat it for each file, or give a folder."
    return click.option(
        flag,
        name,
        type=File(folders=True),
        multiple=True,
        required=required,
        callback=listed,
        help=help,
    )


def ratings(help: str) -> Decorator:
    return answer_files("--ratings", "ratings", help)


def together(*decorators: Decorator) -> Decorator:
    def decorate(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def _known_encoding(ctx: click.Context, param: click.Parameter, name: str) -> str:
    try:
        "a".encode(name)
    except LookupError:
        raise click.BadParameter(f'"{name}" is unknown. Try utf-8, cp1252 or utf-16.') from None
    return name


def _ordered(ctx: click.Context, param: click.Parameter, given: tuple[float, float]) -> object:
    if not -np.inf < given[0] < given[1] < np.inf:
        raise click.BadParameter("give two finite numbers, the lower first.")
    return given


encoding = click.option(
    "--encoding",
    metavar="NAME",
    default="utf-8",
    callback=_known_encoding,
    help="Of the CSV files, such as cp1252.",
)
rating_scale = click.option(
    "--rating-scale",
    type=(float, float),
    metavar="SAME DIFFERENT",
    help="The ends of the panel's scale, such as 1 5 or 7 1. They stand for 0 and --max-distance.",
)
exclude_rater = click.option(
    "--exclude-rater",
    metavar="NAME",
    multiple=True,
    help="Leave out this rater's answers. May be repeated.",
)
people = together(
    click.argument("people", type=INPUT),
    click.option("--id", "id_", metavar="COLUMN", required=True, help="Each person's id."),
)
grouping = together(
    names("--groups", "Columns whose values are the groups to compare.", required=True),
    names("--similar-on", "Compare each group's members with others who are alike in these."),
    click.option(
        "--counterparts",
        type=click.IntRange(1),
        metavar="K",
        help="How many such others each member has. With --metric, it says who is alike.  "
        "[default: 3]",
    ),
    names("--matched-on", "Only compare people who agree on these columns."),
    click.option(
        "--depth",
        type=click.IntRange(1),
        metavar="N",
        default=1,
        help="Also use the intersections of up to this many groups.",
    ),
)
max_distance = click.option(
    "--max-distance", type=POSITIVE, metavar="D", default=1.0, help="The top of the rating scale."
)
confidence = click.option(
    "--confidence",
    type=FRACTION,
    metavar="P",
    default=0.95,
    help="That the limits hold for all sets at once.",
)
case = together(
    people,
    click.option("--score", metavar="COLUMN", required=True, help="Each person's score."),
    grouping,
    ratings("Rated pairs, with columns left, right, distance."),
    click.option("--metric", type=INPUT, help="From learn-metric, in place of --ratings."),
    click.option(
        "--lipschitz",
        type=click.FloatRange(0),
        metavar="L",
        help="With --metric: the gap in scores that a distance of 1 justifies.",
    ),
    click.option(
        "--lipschitz-range",
        type=(click.FloatRange(0), click.FloatRange(0)),
        metavar="LOW HIGH",
        help="Allow for error in --lipschitz: a pass uses the low end, and a failure the high one.",
    ),
    click.option(
        "--tau",
        type=click.FloatRange(0),
        metavar="T",
        required=True,
        help="How far a set's mean gap may exceed its mean distance, in the scores' units.",
    ),
    click.option(
        "--bounds",
        type=(float, float),
        metavar="LOW HIGH",
        default=(0, 1),
        callback=_ordered,
        help="The range of the scores.",
    ),
    click.option(
        "--max-distance",
        type=POSITIVE,
        metavar="D",
        help="The top of the rating scale.  [default: the width of --bounds]",
    ),
    rating_scale,
    exclude_rater,
    confidence,
    encoding,
)
loss = click.option(
    "--loss",
    type=click.Choice(["squared", "absolute", "hinge", "log"]),
    default="squared",
    help="How change is measured. Absolute moves fewer people, further. Hinge is for 0/1 scores, "
    "and log for probabilities.",
)
report = click.option(
    "--report",
    type=File(".html", ".htm", written=True),
    metavar="FILE.html",
    help="Write a page for reviewers, with every set.",
)
outcomes = together(
    click.option("--label", metavar="COLUMN", help="The outcome, 0 or 1, to measure accuracy by."),
    click.option("--threshold", type=float, metavar="T", help="The least score that is approved."),
    click.option("--json", "json_", type=OUTPUT, metavar="FILE", help="Write the results as JSON."),
)
race = together(
    names(
        "--solvers", "Such as switching, cutting-plane or cvxpy-osqp.  [default: the usual seven]"
    ),
    click.option(
        "--tol", type=FRACTION, metavar="F", default=1e-3, help="The proven gap to aim for."
    ),
    click.option(
        "--time-limit", type=POSITIVE, metavar="SECONDS", default=10, help="For each solve."
    ),
    click.option("--no-presolve", is_flag=True, help="Give every solver all the people, unmerged."),
)
