"""The ``mmfair`` command: reading tables, calling the library, and printing what it found."""

import re
import traceback
import warnings
from functools import cache
from typing import Any

import click

from mmfair.cli.audit import audit
from mmfair.cli.compare import compare
from mmfair.cli.demo import demo
from mmfair.cli.panel import ask, learn_metric
from mmfair.cli.printing import BadInput, say
from mmfair.cli.repair import apply, repair

# Status 1 means that a set failed, and Python and click would both end with it on their own.
_BAD_INPUT, _CRASH, _INTERRUPTED, _PIPE_CLOSED = 2, 70, 130, 141

# The library's messages name its arguments. Each is put as a user of the commands knows it.
_FLAGS = {
    "max_distance": "--max-distance",
    "max_iter or tol": "--tol",
    "time_limit": "--time-limit",
    "tol": "--tol",
    "tau": "--tau",
    "depth": "--depth",
    "lipschitz": "--lipschitz",
    "pilot": "--ratings",
    "backend is": "--backend is",
    "max_iter, or lower the rank": "the number of answers, or lower --rank",
    "rank must": "--rank must",
}
_ARGUMENT = re.compile(rf'solver="([\w-]+)"|"[^"]*"|(?<![\w/.-])({"|".join(_FLAGS)})\b')


def _worded(message: object) -> str:
    if isinstance(message, BadInput):
        return str(message)
    return _ARGUMENT.sub(
        lambda found: f"--solver {found[1]}" if found[1] else _FLAGS.get(found[2], found[0]),
        str(message),
    )


class _Main(click.Group):
    """Gives every command the same plain warnings, errors and exit statuses."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        warn_once = cache(lambda text: say(f"Warning: {text}", err=True))
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("always", UserWarning)
                warnings.showwarning = lambda message, *_, **__: warn_once(_worded(message))
                return super().invoke(ctx)
        except (click.ClickException, click.exceptions.Exit):
            raise
        except KeyboardInterrupt:
            say("Interrupted.", err=True)
            ctx.exit(_INTERRUPTED)
        except BrokenPipeError:
            ctx.exit(_PIPE_CLOSED)
        except (BadInput, ValueError, OSError) as error:
            say(f"Error: {error if isinstance(error, OSError) else _worded(error)}", err=True)
            ctx.exit(_BAD_INPUT)
        except Exception:
            traceback.print_exc()
            say("Error: mmfair stopped unexpectedly. Please report the lines above.", err=True)
            ctx.exit(_CRASH)


@click.group(
    cls=_Main,
    commands=[demo, audit, repair, apply, ask, learn_metric, compare],
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True},
)
@click.version_option(package_name="mmfair", message="mmfair %(version)s")
def main() -> None:
    """Do these scores treat similar people similarly, and what is the least change that would?

    Start with "mmfair demo". Tables are CSV, .csv.gz or .xlsx files with a header row.

    \b
    Exit status:
      0  done, and no set failed or is undecided
      1  a set failed the audit
      2  bad input
      3  no set failed, but some are undecided
    """
