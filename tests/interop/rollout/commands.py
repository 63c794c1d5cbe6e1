"""Running the commands, and a contract that can be mended."""

import json

from harness.proxy import schemagate


def report(*arguments, code=0):
    done = schemagate(*arguments, "--output", "json")
    assert done.returncode == code, done.stdout + done.stderr
    return json.loads(done.stdout)


def contract(least):
    return json.dumps({"type": "object", "properties": {"n": {"minimum": least}}})


def rule(topic, quarantine, mode):
    return f"""
        [contract.order]
        type = "json-schema"
        file = "order.json"
        [[topic]]
        match = "{topic}"
        contract = "order"
        mode = "{mode}"
        quarantine = "{quarantine}"
    """


def payload(n, padding=0):
    return json.dumps({"n": n, "padding": "x" * padding}).encode()
