// Drives the Node client. ../README.md has the protocol.
const fs = require("node:fs");
const readline = require("node:readline");
const Pulsar = require("pulsar-client");

const COMPRESSIONS = { LZ4: "LZ4", ZLIB: "Zlib", ZSTD: "ZSTD", SNAPPY: "SNAPPY" };
const SCHEMA_TYPES = { AVRO: "Avro", JSON: "Json" };

let client;
let producers = [];

function withoutUndefined(options) {
  return Object.fromEntries(Object.entries(options).filter(([, value]) => value !== undefined));
}

function authentication({ cert, key, tokenFile }) {
  if (cert) return new Pulsar.AuthenticationTls({ certificatePath: cert, privateKeyPath: key });
  if (tokenFile) return new Pulsar.AuthenticationToken({ token: fs.readFileSync(tokenFile, "utf8") });
  return undefined;
}

async function errorOfSend(producer, { n, data, key, delayMs }) {
  const message = { data: Buffer.from(data, "base64"), properties: { n: `${n}` }, partitionKey: key, deliverAfter: delayMs };
  try {
    await producer.send(withoutUndefined(message));
    return null;
  } catch (error) {
    return error.message;
  }
}

const operations = {
  connect(request) {
    client = new Pulsar.Client(withoutUndefined({
      serviceUrl: request.url,
      tlsTrustCertsFilePath: request.ca,
      authentication: authentication(request),
      logLevel: Pulsar.LogLevel.WARN,
      log: (_level, file, line, text) => console.error(`${file}:${line} ${text}`),
    }));
    return {};
  },

  async disconnect() {
    producers = [];
    await client.close();
    return {};
  },

  async producer(request) {
    const { schema } = request;
    producers.push(await client.createProducer(withoutUndefined({
      topic: request.topic,
      producerName: request.name,
      schema: schema && { schemaType: SCHEMA_TYPES[schema.type], schema: schema.definition },
      sendTimeoutMs: request.sendTimeoutMs,
      compressionType: COMPRESSIONS[request.compression],
      batchingEnabled: "batch" in request,
      batchingMaxMessages: request.batch,
      batchingMaxPublishDelayMs: request.batchDelayMs,
      chunkingEnabled: "chunkSize" in request,
    })));
    return { producer: producers.length - 1 };
  },

  async send({ producer, messages, window }) {
    const errors = [];
    for (const message of messages) {
      await errors.at(-window);
      errors.push(errorOfSend(producers[producer], message));
    }
    return { errors: await Promise.all(errors) };
  },
};

async function main() {
  for await (const line of readline.createInterface({ input: process.stdin })) {
    const request = JSON.parse(line);
    try {
      console.log(JSON.stringify(await operations[request.op](request)));
    } catch (error) {
      console.log(JSON.stringify({ error: error.message }));
    }
  }
}

main();
