"""Random Avro schemas, and the edits that people make to them.

A schema is a graph of dictionaries in which a named type is one shared object, so an edit reaches all its
uses. `spell` writes it out with each name defined where it first appears.
"""

import copy
import itertools

PRIMITIVES = ["null", "boolean", "int", "long", "float", "double", "bytes", "string"]
LOGICAL = [("int", "date"), ("long", "timestamp-millis"), ("long", "timestamp-micros"), ("string", "uuid")]


class Generator:
    def __init__(self, random):
        self.random = random
        self.numbers = itertools.count()
        self.named = []

    def pair(self):
        """Two versions, in either order."""
        old = self.record(3)
        new = copy.deepcopy(old)
        for _ in range(self.random.randint(1, 3)):
            nodes = parts(new)
            self.named = [node for node in nodes if "name" in node]
            self.edit(self.random.choice(nodes))
        return self.random.sample([spell(old, set()), spell(new, set())], 2)

    def name(self, prefix):
        return f"{prefix}{next(self.numbers)}"

    def define(self, kind, **attributes):
        self.named.append({"type": kind, "name": self.name("one.T"), "aliases": [], **attributes})
        return self.named[-1]

    def record(self, depth):
        record = self.define("record", fields=[])
        record["fields"] = [self.field(depth - 1) for _ in range(self.random.randint(1, 4))]
        return record

    def field(self, depth):
        default = self.random.choice([{}, {"default": None}])
        return {"name": self.name("f"), "aliases": [], "type": self.type(depth), **default}

    def type(self, depth):
        logical = dict(zip(["type", "logicalType"], self.random.choice(LOGICAL), strict=True))
        leaves = [
            *[lambda: {"type": self.random.choice(PRIMITIVES)}] * 3,
            lambda: logical,
            lambda: self.define("enum", symbols=self.random.sample("ABCD", 2)),
            lambda: self.define("fixed", size=self.random.randint(1, 2)),
            lambda: self.random.choice(self.named),
        ]
        containers = [
            *[lambda: self.record(depth)] * 2,
            *[lambda: {"type": "union", "branches": [self.type(depth - 1) for _ in range(3)]}] * 2,
            lambda: {"type": "array", "items": self.type(depth - 1)},
            lambda: {"type": "map", "values": self.type(depth - 1)},
        ]
        return self.random.choice(leaves + containers * (depth > 0))()

    def edit(self, node):
        match node["type"]:
            case _ if "name" in node and self.random.random() < 0.25:
                self.rename(
                    node, self.random.choice([self.name("one.T"), node["name"].replace("one", "two")])
                )
            case "record":
                self.edit_fields(node["fields"])
            case "enum":
                node["symbols"] = self.random.sample("ABCD", self.random.randint(1, 4))
                node.pop("default", None)
                node.update(self.random.choice([{}, {"default": node["symbols"][0]}]))
            case "fixed":
                node["size"] += 1
            case "union":
                kept = self.random.sample(node["branches"], self.random.randint(1, len(node["branches"])))
                node["branches"] = kept + [self.type(1)] * self.random.randint(0, 1)
            case _:
                before = dict(node)
                node.clear()
                widened = {"type": "union", "branches": [{"type": "null"}, before]}
                node.update(self.random.choice([widened, {"type": self.random.choice(PRIMITIVES)}]))

    def edit_fields(self, fields):
        self.random.shuffle(fields)
        match self.random.randrange(4) if fields else 0:
            case 0:
                fields.append(self.field(1))
            case 1:
                fields.pop()
            case 2:
                self.rename(fields[0], self.name("f"))
            case _ if len(fields) > 1:
                fields[0]["aliases"].append(fields[1]["name"])

    def rename(self, named, name):
        if name != named["name"] and self.random.random() < 0.7:
            named["aliases"].append(named["name"])
        named["name"] = name


def parts(root):
    found = [root]
    for node in found:
        inner = [field["type"] for field in node.get("fields", [])] + node.get("branches", [])
        for part in inner + [node[key] for key in ("items", "values") if key in node]:
            if not any(part is known for known in found):
                found.append(part)
    return found


def branches(node):
    """A union may hold no union, and no type twice."""
    if node["type"] != "union":
        return {node.get("name", node["type"]): node}
    return {key: leaf for branch in node["branches"] for key, leaf in branches(branch).items()}


def spell(node, defined):
    if node["type"] == "union":
        return [spell(branch, defined) for branch in branches(node).values()]
    if node.get("name") in defined:
        return node["name"]
    if "name" in node:
        defined.add(node["name"])
    spelled = node | {key: spell(node[key], defined) for key in ("items", "values") if key in node}
    if "fields" in node:
        spelled["fields"] = [field | {"type": spell(field["type"], defined)} for field in node["fields"]]
    return spelled
