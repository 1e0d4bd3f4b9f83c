"""The `geoslide` command. A command parses, calls the library and reports; it imports the library only when run."""

import gc
import logging
import signal
from typing import Any

import click

from geoslide import __version__
from geoslide.cli import detect, evaluate, export, info, models, plugin, report, survey, train
from geoslide.common.addresses import printable
from geoslide.common.errors import GeoslideError, UsageError


class Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        from tqdm import tqdm

        with tqdm.external_write_mode():  # above the progress bar
            click.echo(printable(record.getMessage()), err=True)


class Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        log = logging.getLogger("geoslide")
        handler = Messages()
        log.addHandler(handler)
        log.setLevel(logging.INFO)
        try:
            return super().invoke(ctx)
        except GeoslideError as error:
            failure = click.UsageError if isinstance(error, UsageError) else click.ClickException
            raise failure(str(error)) from None
        except click.UsageError as error:
            if printable(error.message) == error.message:
                raise
            raise click.UsageError(printable(error.message), error.ctx) from None  # it quotes an address
        except KeyboardInterrupt:
            raise click.ClickException("Interrupted. Run the same command again to carry on.") from None
        finally:
            log.removeHandler(handler)
            log.setLevel(logging.NOTSET)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, prog_name="geoslide")
def cli() -> None:
    """Map landslides in satellite and drone imagery."""


for module in (detect, survey, report, evaluate, train, export, info, models, plugin):
    cli.add_command(module.command)


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # tidy up as after Ctrl-C
    try:
        cli(prog_name="geoslide")
    finally:
        gc.freeze()  # so that leaving need not search all that the libraries have loaded
