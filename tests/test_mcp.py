"""`profdb mcp`, through the SDK's own client."""

import asyncio
import json
import sys

from mcp import Client, StdioServerParameters

from profdb.mcp_server.answers import MOST_CHARACTERS
from profdb.mcp_server.tools import server_for
from tests.builders import SAMPLES

HISTORY = SAMPLES.parent / "history"


def ask(server, *calls):
    """Each answer as an object, or an error as its text."""

    async def talk():
        async with Client(server) as client:
            return (await client.list_tools()).tools, [await client.call_tool(*call) for call in calls]

    tools, results = asyncio.run(talk())
    texts = [result.content[0].text for result in results]
    assert all(tool.description for tool in tools) and all(
        len(text) <= MOST_CHARACTERS + 100 for text in texts
    )
    return [
        text if result.is_error else json.loads(text) for result, text in zip(results, texts, strict=True)
    ]


def test_an_agent_goes_from_files_to_a_cause_over_standard_streams(db):
    server = StdioServerParameters(
        command=sys.executable, args=["-m", "profdb", "mcp", "--store", str(db.path)]
    )
    empty, stored, listed, advice, compared, counted = ask(
        server,
        ("list_runs", {}),
        ("ingest", {"paths": [str(HISTORY / "night-08"), str(HISTORY / "night-09")]}),
        ("list_runs", {"limit": 1}),
        ("advise", {"run": "night-09"}),
        ("compare", {"baseline": "night-08", "candidate": "night-09"}),
        ("query", {"sql": "select count(*) as n, 1 as n from runs"}),
    )
    assert "has no runs" in empty["notes"][0] and [row["status"] for row in stored["rows"]] == ["stored"] * 2
    assert ([row["run"] for row in listed["rows"]], listed["is_cut"]) == (["night-09"], True)
    assert advice["step_time_ps"] == listed["rows"][0]["step_time_ps"]
    assert (compared["verdict"], compared["rows"][0]["name"]) == ("slower", "block_1/ffn")
    assert counted["rows"] == [{"n": 2, "n:2": 1}]


def test_answers_are_bounded_and_the_lists_are_whole(samples):
    wide, ops, reports, views, columns = ask(
        server_for(samples, 30),
        ("query", {"sql": "select repeat('x', 100000), range(500) from range(5000)", "limit": 10**6}),
        ("report", {"name": "op-tree", "runs": "jax", "options": {"--depth": 1}, "limit": 2}),
        ("report", {}),
        ("schema", {}),
        ("schema", {"view": "op_metrics"}),
    )
    assert wide["is_cut"] and wide["rows"] and "of over 1,000 rows" in wide["notes"][-1]
    assert ops["rows"] and len(ops["rows"]) <= 2
    assert [len(each["rows"]) for each in (reports, views, columns)] == [
        len(each) for each in (samples.report(), samples.schema(), samples.schema("op_metrics"))
    ]


def test_sql_is_confined_and_errors_say_what_to_do(samples, tmp_path):
    (tmp_path / "own.sql").write_text(f"copy (select 1) to '{tmp_path}/written.csv'")
    errors = {
        "cannot run here": ("query", {"sql": f"select * from read_text('{tmp_path}/own.sql')"}),
        "Only a SELECT": ("query", {"sql": (tmp_path / "own.sql").read_text()}),
        "No report named": ("report", {"name": str(tmp_path / "own.sql")}),
        "Did you mean": ("advise", {"run": "nigth-09"}),
    }
    answers = ask(server_for(samples, 30), *errors.values())
    assert all(message in answer for message, answer in zip(errors, answers, strict=True)), answers
    assert not (tmp_path / "written.csv").exists()
    (endless,) = ask(
        server_for(samples, 0.2), ("query", {"sql": "select sum(range) from range(10000000000000)"})
    )
    assert "was stopped" in endless
