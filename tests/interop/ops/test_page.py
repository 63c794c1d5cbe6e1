"""The web page, in headless Chromium."""

import base64
import os
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests
from playwright.sync_api import expect

from harness.net import HOST, free_port
from harness.process import Process

from . import orders

TOPIC_SERIES = 2000
MARKUP = "<img src=x onerror=alert(1)>&amp;\"'"


def short(topic):
    return topic.rsplit("/", 1)[1]


def fits_its_window(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def check(page, form, payload, verdict):
    page.get_by_role("radio", name=form, exact=True).check()
    if form == "File":
        page.get_by_label("Payload file").set_input_files({"name": "p", "mimeType": "", "buffer": payload})
    else:
        page.get_by_role("textbox", name="Payload").fill(payload)
    page.get_by_role("button", name="Check").click()
    expect(page.locator("#verdict")).to_contain_text(re.compile(verdict))


def test_it_says_what_is_refused_from_whom_and_why(broker, start_proxy, send, page):
    topic, proxy = orders.create(broker), start_proxy(pulsar=broker.url)
    answers = []
    page.on("requestfinished", lambda request: answers.append(request.response()))
    page.goto(proxy.admin_url)
    expect(page.get_by_text("No topics yet")).to_be_visible()
    expect(page.get_by_text("No invalid message so far")).to_be_visible()

    send(proxy.url, topic, *[orders.VALID] * 5, *[orders.wrong_amount()] * 2, name=MARKUP)
    send(proxy.url, topic, orders.wrong_amount(3), orders.NO_ID, name="billing")
    expect(page.locator(".tile.invalid")).to_contain_text("4 in all")
    expect(page.locator(".tile.valid")).to_contain_text("5 in all")
    expect(page.locator(".tile.invalid")).to_contain_text(re.compile(r"peak (?!0/s)"))
    expect(page.locator("#topics tr")).to_contain_text(
        [re.compile(f"{short(topic)}.*enforce.*JSON version 1")]
    )

    # An overview's causes are read before its totals, and so may lag them.
    expect(page.locator("#causes tr")).to_have_count(2)
    wrong_type, missing = page.locator("#causes tr").all()
    for text in (
        "wrong_type",
        "amounts[3]",
        "expected ",
        short(topic),
        MARKUP,
        "Pulsar-CPP",
        HOST,
        "3refused",
    ):
        expect(wrong_type).to_contain_text(text)
    expect(missing).to_contain_text(re.compile("missing_field id.*billing"))
    wrong_type.get_by_text("1 more producer").click()
    expect(wrong_type.get_by_text("billing")).to_be_visible()
    expect(page.locator("main img")).to_have_count(0)

    assert all(answer.url.startswith(proxy.admin_url) for answer in answers)
    assert "default-src 'none'" in answers[0].headers["content-security-policy"]
    assert not any(orders.SECRET in answer.text() for answer in answers if "/api/" in answer.url)

    proxy.stop()
    expect(page.locator("#status")).to_have_text("Out of date: the proxy does not answer")


def test_the_keyboard_reaches_a_schema_and_a_verdict(broker, start_proxy, send, page):
    topic, proxy = orders.create(broker), start_proxy(pulsar=broker.url)
    send(proxy.url, topic, orders.NO_ID, name="billing")
    page.goto(proxy.admin_url)

    def tab_to(target):
        expect(target).to_be_visible()
        for _ in range(30):
            page.keyboard.press("Tab")
            if target.evaluate("element => element === document.activeElement"):
                return
        raise AssertionError(f"Tab does not reach {target}")

    link = page.locator("#causes a")
    tab_to(link)
    send(proxy.url, topic, *[orders.wrong_amount()] * 2)
    expect(page.locator("#causes tr")).to_contain_text(["wrong_type", "missing_field"])
    expect(link.last).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name=topic)).to_be_focused()

    tab_to(page.get_by_role("textbox", name="Payload"))
    page.keyboard.insert_text(orders.VALID)
    page.keyboard.press("Control+Enter")
    expect(page.locator("#verdict strong")).to_have_text("Valid")

    tab_to(page.get_by_role("radio", name="1 (latest)"))
    expect(page.locator("#schema pre")).to_contain_text(str(2**63 - 1))
    page.keyboard.press("ArrowRight")
    expect(page.locator("#schema")).to_contain_text("JSON version 0")
    expect(page.locator("#schema pre")).not_to_contain_text("points")

    tab_to(page.locator("#schema pre"))
    page.keyboard.press("Escape")
    expect(page.get_by_role("heading", name="All topics")).to_be_visible()
    page.keyboard.press("/")
    page.keyboard.insert_text("BILLING")
    expect(page.locator("#causes tr")).to_have_text([re.compile("missing_field")])


def test_a_payload_can_be_tried_in_each_form(broker, start_proxy, page):
    topic = orders.create(broker)
    config = f"""
        limits.message_size = "1 KiB"
        topic = [{{ match = "{topic}", mode = "audit", rules = ["this.id != 'none'"] }}]
    """
    proxy = start_proxy(pulsar=broker.url, config=config)
    page.goto(proxy.admin_url)
    page.get_by_role("combobox", name="Topic").fill(short(topic))

    valid = orders.VALID.encode()
    check(page, "Text", orders.wrong_amount(), r"Invalid: it would be stored.*wrong_type amounts\[0\]")
    check(page, "Text", '{"id": "none", "amounts": []}', "Invalid.*rule")
    check(page, "Hex", valid.hex(" "), f"^Valid{len(valid)} bytes · JSON version 1")
    check(page, "Hex", "7b7", "Not checked.*left over")
    check(page, "Base64", base64.b64encode(valid).decode(), "^Valid")
    check(page, "Base64", "a?", "Not checked.*not base64")
    check(page, "File", b'{"id": "\xff"}', "Invalid.*bad_text")
    check(page, "File", b" " * 1025, "Not checked.*at most 1,024 bytes")
    page.get_by_role("spinbutton", name="Version").fill("7")
    check(page, "Text", orders.VALID, "Invalid.*unknown_schema")
    expect(page.locator("#schema")).to_contain_text("this.id != 'none'")

    too_large = requests.post(f"{proxy.admin_url}/api/try", b" " * 1025, params={"topic": topic}, timeout=60)
    assert too_large.status_code == 413
    assert proxy.metric("schemagate_messages_total") == 0


def test_a_token_is_asked_for(broker, start_proxy, page):
    proxy = start_proxy(pulsar=broker.url, config='admin.token_file = "token"', files={"token": "t0ken" * 8})
    for path in "overview", "topic?topic=t":
        assert proxy.get(f"/api/{path}").status_code == 401
    page.goto(proxy.admin_url)
    for token, outcome in ("wrong", "does not accept that token"), ("t0ken" * 8, "No topics yet"):
        page.get_by_label("Admin token").fill(token)
        page.keyboard.press("Enter")
        expect(page.get_by_text(outcome)).to_be_visible()
    page.reload()
    expect(page.get_by_text("No topics yet")).to_be_visible()


@pytest.mark.parametrize("added", [50, pytest.param(TOPIC_SERIES, marks=pytest.mark.slow)])
def test_the_demo_stays_readable_with_many_topics(added, tmp_path, cleanup, connect, page):
    listen, admin = f"{HOST}:{free_port()}", f"{HOST}:{free_port()}"
    command = [os.environ["SCHEMAGATE_BIN"], "demo", "--listen", listen, "--admin", admin]
    demo = cleanup.enter_context(Process(command, tmp_path / "demo.log"))
    demo.wait_until(
        lambda: "violations" in requests.get(f"http://{admin}/metrics", timeout=60).text, "the demo"
    )
    client = connect(f"pulsar://{listen}")

    def send_one(number):
        client.create_producer(f"{'long' * 40}-{number:04}", batching_enabled=False).send(b"")

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(send_one, range(added)))

    page.goto(f"http://{admin}")
    topics, pager = page.locator("#topics tr"), page.get_by_role("navigation", name="Pages of topics")
    expect(page.locator("#causes tr").first).to_be_visible()
    expect(pager).to_contain_text(re.compile("1–20 of (5.|2,00.)"))
    expect(topics.first.locator(".spark.invalid")).to_be_visible()
    pager.get_by_role("button", name="Next page").click()
    expect(pager).to_contain_text("21–40 of")
    page.get_by_role("button", name="Topic", exact=True).click()
    expect(topics.first).to_contain_text("(other)" if added == TOPIC_SERIES else "long-0000")
    assert fits_its_window(page)
    page.set_viewport_size({"width": 380, "height": 800})
    assert fits_its_window(page)
    page.get_by_role("searchbox").fill("-0042")
    expect(topics).to_have_text([re.compile("long-0042")])


def test_a_kafka_topic_has_versions_and_verdicts(start_proxy, page):
    # The schemas are in the proxy's own registry, so no broker is asked.
    proxy = start_proxy(kafka=f"{HOST}:{free_port()}")
    for kind in "int", "long":
        url = f"{proxy.admin_url}/confluent/subjects/counts-value/versions"
        schema_id = requests.post(url, json={"schema": f'"{kind}"'}, timeout=60).json()["id"]
    page.goto(f"{proxy.admin_url}/#topic=counts")
    expect(page.locator("#schema")).to_contain_text(f'AVRO version 2 · id {schema_id}"long"')
    check(page, "Hex", f"00 {schema_id:08x} 02", "^Valid")
    check(page, "Hex", f"00 {schema_id:08x} 02 02", "Invalid: it would be refused.*trailing_bytes")
