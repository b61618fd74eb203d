from tests.support.installation import Installation, eventually
from tests.support.remote import create, listed


def put(hub, path, fields):
    answer = hub.api("PUT", path, fields)
    assert answer.status_code == 200, answer.content
    return answer.json()


def poll(hub):
    assert hub.api("POST", "connectors/crm/poll").json()["error"] == ""


def add_route(hub):
    runner = {"tool": "crm__start_agent", "input": {"prompt": "Welcome them."}}
    automation = create(hub, "automations", name="Onboarding", runner=runner, batch_seconds=1)
    task = {"title": "Call {{subject}}", "notes": "{{title}}|{{link.resource}}|{{inbox.url}}"}
    deliver = [
        {"kind": "tool", "tool": "crm__create_task", "input": task},
        {"kind": "agent", "automation": automation["id"]},
    ]
    match = {"source": "crm", "name": "deal.*", "level": "attention"}
    return put(hub, "routes", {"routes": [{"match": match, "deliver": deliver}]})


def win(server, customer):
    link = {"resource": f"crm://deals/{customer}"}
    server.emit("deal.won", level="urgent", title=f"{customer} signed", subject=customer, link=link)


def outcomes(hub):
    return [line["outcome"] for line in listed(hub, "deliveries") if line["policy"] == "route"]


def test_an_outbox_s_events_pass_a_raised_ceiling_into_tool_calls_and_one_run(mcp_server):
    with Installation() as hub:
        create(hub, "connectors", name="crm", url=mcp_server.url, outbox=mcp_server.outbox)
        eventually(lambda: mcp_server.reads)  # A worker fetches the first cursor unasked.
        assert [warning["code"] for warning in add_route(hub)["warnings"]] == ["ceiling"]
        win(mcp_server, "Early")
        poll(hub)
        assert outcomes(hub) == []

        put(hub, "sources/crm", {"ceiling": "attention"})
        win(mcp_server, "Bakery")
        win(mcp_server, "Florist")
        poll(hub)
        eventually(lambda: outcomes(hub) == ["delivered"] * 4)
        assert sum(item["name"] == "deal.won" for item in listed(hub, "inbox")) == 3
        assert "Traceback" not in hub.log

    tasks = {call.arguments["title"]: call for call in mcp_server.calls if call.name == "create_task"}
    title, link, inbox_url = tasks["Call Bakery"].arguments["notes"].split("|")
    assert (title, link) == ("Bakery signed", "crm://deals/Bakery")
    assert inbox_url.startswith("http")
    assert (sorted(tasks), len(mcp_server.calls)) == (["Call Bakery", "Call Florist"], 3)
    [run] = [call.arguments for call in mcp_server.calls if call.name == "start_agent"]
    assert run["prompt"] == "Welcome them."
    assert [item["title"] for item in run["items"]] == ["Bakery signed", "Florist signed"]
