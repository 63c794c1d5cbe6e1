"""`schemagate check` on files as people save them, and on their mistakes."""

import pytest

from harness.net import HOST, free_port
from harness.proxy import schemagate

GOOD = """[pulsar]
broker = "pulsar://127.0.0.1:6650"

[contract.order]
type = "json-schema"
file = "order.json"

[[topic]]
match = "orders*"
contract = "order"
rules = ["this.amount > 0.0"]
"""


def check(folder, text):
    (folder / "order.json").write_text('{"type": "object"}')
    (folder / "gate.toml").write_bytes(text.encode())
    return schemagate("check", "--config", folder / "gate.toml")


@pytest.mark.parametrize("text", [GOOD, "\ufeff" + GOOD, GOOD.replace("\n", "\r\n")])
def test_an_ordinary_file_is_read(tmp_path, text):
    result = check(tmp_path, text)
    assert (result.returncode, result.stdout) == (0, "ok: 1 topic rule, 1 contract from files\n")


@pytest.mark.parametrize(
    ("right", "wrong", "said"),
    [
        ("broker =", "brokers =", "gate.toml:2: unknown field `brokers`"),
        ("order.json", "lost.json", 'gate.toml:4: contract "order": cannot read'),
        ('contract = "order"', 'mode = "block"', "gate.toml:10: unknown variant `block`"),
        ('contract = "order"', 'mode = "divert"', 'gate.toml:8: mode = "divert" needs a quarantine'),
        ("orders*", "shop/orders", "gate.toml:8: match must be like"),
        ("> 0.0", ">", "gate.toml:11: "),
        ("pulsar://", "http://", "is not like pulsar://host:6650"),
        ("[pulsar]", "[limits]\nmemory = 100\n[pulsar]", "limits.memory must be at least"),
    ],
)
def test_a_mistake_is_named_with_its_place(tmp_path, right, wrong, said):
    result = check(tmp_path, GOOD.replace(right, wrong))
    assert result.returncode == 2
    assert said in result.stderr


@pytest.mark.parametrize("rule", ['match = "shop/prod/orders"', 'match = "orders"\nquarantine = "a/b/c"'])
def test_a_pulsar_name_is_refused_where_there_is_only_kafka(tmp_path, rule):
    result = check(tmp_path, f'[kafka]\nbroker = "127.0.0.1:9092"\n[[topic]]\n{rule}')
    assert result.returncode == 2
    assert "gate.toml:3: " in result.stderr and "has a slash" in result.stderr


def test_a_rule_that_can_never_apply_is_noted(tmp_path):
    result = check(tmp_path, GOOD + '[[topic]]\nmatch = "orders-eu"\nmode = "off"')
    assert result.returncode == 0
    assert 'the rule for "orders-eu" never applies, since "orders*" matches first' in result.stdout


@pytest.mark.parametrize(
    "flags", ["--pulsar pulsar://localhost:{0} --listen {1}:{0}", "--kafka {1}:{0} --kafka-listen {1}:{0}"]
)
def test_the_proxy_will_not_be_its_own_broker(flags):
    result = schemagate("run", *flags.format(free_port(), HOST).split())
    assert result.returncode == 2
    assert "is the proxy's own listener" in result.stderr
