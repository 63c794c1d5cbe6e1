"""A topic with two versions of a JSON schema, and payloads for it."""

SECRET = "4111-1111-1111-1111"
VALID = '{"id": "A7", "amounts": [12.5]}'
NO_ID = '{"amounts": []}'


def wrong_amount(index=0):
    return f'{{"id": "A7", "amounts": [{"1, " * index}"{SECRET}"]}}'


def create(broker):
    topic = broker.topic("orders")
    fields = [
        {"name": "id", "type": "string"},
        {"name": "amounts", "type": {"type": "array", "items": "double"}},
    ]
    for added in [], [{"name": "points", "type": "long", "default": 2**63 - 1}]:
        broker.upload_schema(topic, "JSON", {"type": "record", "name": "Order", "fields": fields + added})
    return topic
