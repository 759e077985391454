"""`handspan serve`: the report's views, live and paged, in a browser."""

from contextlib import suppress
from typing import Annotated

import typer

from handspan.cli import options
from handspan.cli.output import complain, progress
from handspan.dashboards.text import inert
from handspan.model.settings import load_settings
from handspan.store import StoreLockedError


def command(
    store: options.StoreOption = None,
    port: Annotated[int, typer.Option("--port", metavar="PORT", help="0 picks a free one.")] = 6480,
    host: Annotated[
        str, typer.Option("--host", metavar="ADDRESS", help="Any but loopback needs --token.")
    ] = "127.0.0.1",
    token: Annotated[
        str | None, typer.Option("--token", metavar="TOKEN", help="A secret that readers need.")
    ] = None,
    no_content: Annotated[
        bool, typer.Option("--no-content", help="Leave all captured text out.")
    ] = False,
) -> None:
    """Serve the live dashboard, and print its address."""
    # No other command should pay for loading a web server.
    from handspan.dashboards.live.access import Guard
    from handspan.dashboards.live.listening import address_of, listen, serve
    from handspan.dashboards.live.routes import application
    from handspan.dashboards.live.watching import NothingRecordedError, Watch

    watch = Watch(lambda: load_settings(store=store))
    with suppress(KeyboardInterrupt), listen(host, port, token) as listener:
        # A store that can never be read fails here, and a long first check shows its progress.
        with (
            suppress(NothingRecordedError, StoreLockedError),
            progress("Checking runs") as advance,
            watch.turn(advance),
        ):
            pass
        port = listener.getsockname()[1]
        app = Guard(application(watch, complain, content=not no_content), host, port, token)
        print(inert(f"Serving at {address_of(host, port, token)} (Ctrl-C stops it)"), flush=True)
        serve(app, listener)
