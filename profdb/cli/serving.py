"""The commands that serve a store: to a browser, and to coding agents."""

import gc
from contextlib import suppress
from typing import Annotated

import typer

import profdb
from profdb.cli.options import RunFilter, Store, TagFilter, pairs
from profdb.cli.output import say
from profdb.database.sharing import HOST, PORT, QUERY_SECONDS
from profdb.model.errors import ProfdbError

app = typer.Typer()


@app.command()
def serve(
    port: Annotated[int, typer.Option(metavar="NUMBER", help="The port. 0 takes any free one.")] = PORT,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="Where to listen. 0.0.0.0 lets other machines in.")
    ] = HOST,
    allow_host: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A further name to answer to, such as a proxy's. Can be repeated."),
    ] = None,
    query_seconds: Annotated[
        float, typer.Option(metavar="SECONDS", help="When a query in the console is stopped.")
    ] = QUERY_SECONDS,
    run: RunFilter = None,
    tag: TagFilter = None,
    store: Store = None,
) -> None:
    """Show the store in a browser, live: any run, any comparison, and a SQL console."""
    _collect_garbage_again()
    db = profdb.open(store)
    server = db.serve(
        run,
        tags=pairs(tag),
        host=host,
        port=port,
        allowed_hosts=allow_host or (),
        query_seconds=query_seconds,
    )
    with server, suppress(KeyboardInterrupt):
        say(f"Serving {db.path} at {server.url} until you press Ctrl-C.")
        if not db.exists():
            say("The store has no runs yet. They will appear as you ingest them.")
        if not server.is_loopback:
            say("There is no login: anyone who can reach this port can read the runs.")
        server.wait()


@app.command()
def mcp(
    query_seconds: Annotated[
        float, typer.Option(metavar="SECONDS", min=0.001, help="When a query is stopped.")
    ] = QUERY_SECONDS,
    store: Store = None,
) -> None:
    """Serve the store to a coding agent, by the Model Context Protocol on standard input and output."""
    try:
        from profdb.mcp_server.tools import server_for
    except ImportError as error:
        raise ProfdbError(
            'This needs the mcp extra: run `pip install ".[mcp]"` in the profdb checkout.'
        ) from error
    _collect_garbage_again()
    server_for(profdb.open(store), query_seconds).run()


def _collect_garbage_again() -> None:
    """Other commands end before garbage matters. Here it would keep each request's database open."""
    gc.set_threshold(2000)
