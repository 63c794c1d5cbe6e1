import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import org.apache.pulsar.client.api.AuthenticationFactory;
import org.apache.pulsar.client.api.ClientBuilder;
import org.apache.pulsar.client.api.CompressionType;
import org.apache.pulsar.client.api.Producer;
import org.apache.pulsar.client.api.ProducerBuilder;
import org.apache.pulsar.client.api.PulsarClient;
import org.apache.pulsar.client.api.PulsarClientException;
import org.apache.pulsar.client.api.TypedMessageBuilder;
import org.apache.pulsar.client.api.transaction.Transaction;

/** Drives the Java client. ../README.md has the protocol. */
public final class Driver {
    private static final ObjectMapper JSON = new ObjectMapper();

    private record Sender(Producer<Object> producer, Schemas.Typed typed) {}

    private final List<Sender> senders = new ArrayList<>();
    private PulsarClient client;

    public static void main(String[] arguments) throws IOException {
        Driver driver = new Driver();
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line = input.readLine(); line != null; line = input.readLine()) {
            Map<String, ?> reply;
            try {
                reply = driver.answer(JSON.readTree(line));
            } catch (Exception error) {
                error.printStackTrace();
                reply = Map.of("error", error.toString());
            }
            System.out.writeBytes(JSON.writeValueAsBytes(reply));
            System.out.println();
        }
        System.exit(0);
    }

    private Map<String, ?> answer(JsonNode request) throws Exception {
        return switch (request.get("op").asText()) {
            case "connect" -> connect(request);
            case "producer" -> producer(request);
            case "send" -> send(request);
            case "consume" -> Map.of("numbers", Consumers.consume(
                    client, request.get("kind").asText(), request.get("topic").asText(), request.get("count").asInt()));
            case "disconnect" -> disconnect();
            default -> throw new IllegalArgumentException("no operation " + request.get("op"));
        };
    }

    private Map<String, ?> connect(JsonNode request) throws PulsarClientException {
        ClientBuilder builder = PulsarClient.builder()
                .serviceUrl(request.get("url").asText())
                .ioThreads(1)
                .maxBackoffInterval(1, TimeUnit.SECONDS)
                .enableTransaction(request.path("transactions").asBoolean());
        if (request.has("timeoutMs")) {
            builder.operationTimeout(request.get("timeoutMs").asInt(), TimeUnit.MILLISECONDS);
        }
        if (request.has("ca")) {
            builder.tlsTrustCertsFilePath(request.get("ca").asText()).enableTlsHostnameVerification(true);
        }
        if (request.has("cert")) {
            builder.authentication(AuthenticationFactory.TLS(request.get("cert").asText(), request.get("key").asText()));
        }
        if (request.has("tokenFile")) {
            builder.authentication(AuthenticationFactory.token(() -> read(request.get("tokenFile").asText())));
        }
        client = builder.build();
        return Map.of();
    }

    private Map<String, ?> disconnect() throws PulsarClientException {
        for (Sender sender : senders) {
            sender.producer().close();
        }
        senders.clear();
        // The blocking form waits two more seconds for its threads to end.
        client.closeAsync();
        return Map.of();
    }

    private Map<String, ?> producer(JsonNode request) throws PulsarClientException {
        Schemas.Typed typed = Schemas.of(request);
        ProducerBuilder<Object> builder = client.newProducer(typed.schema())
                .topic(request.get("topic").asText())
                .blockIfQueueFull(true)
                .sendTimeout(request.get("sendTimeoutMs").asInt(), TimeUnit.MILLISECONDS)
                .compressionType(CompressionType.valueOf(request.path("compression").asText("NONE")))
                .compressionMinMsgBodySize(0)
                .enableBatching(request.has("batch"));
        if (request.has("batch")) {
            builder.batchingMaxMessages(request.get("batch").asInt())
                    .batchingMaxPublishDelay(request.get("batchDelayMs").asInt(), TimeUnit.MILLISECONDS);
        }
        if (request.has("chunkSize")) {
            builder.enableChunking(true).chunkMaxMessageSize(request.get("chunkSize").asInt());
        }
        if (request.has("name")) {
            builder.producerName(request.get("name").asText());
        }
        senders.add(new Sender(builder.create(), typed));
        return Map.of("producer", senders.size() - 1);
    }

    private Map<String, ?> send(JsonNode request) throws Exception {
        Sender sender = senders.get(request.get("producer").asInt());
        Transaction transaction = request.has("transaction") ? client.newTransaction().build().get() : null;
        int window = request.get("window").asInt();
        Semaphore room = new Semaphore(window);
        List<CompletableFuture<String>> errors = new ArrayList<>();
        for (JsonNode message : request.get("messages")) {
            TypedMessageBuilder<Object> builder = build(sender, message, transaction);
            room.acquire();
            errors.add(errorOf(window == 1 ? sendBlocking(builder) : builder.sendAsync())
                    .whenComplete((text, never) -> room.release()));
        }
        sender.producer().flushAsync();
        Map<String, Object> reply = new HashMap<>();
        if (transaction != null) {
            if (request.get("transaction").asText().equals("wait")) {
                errors.forEach(CompletableFuture::join);
            }
            reply.put("commit", errorOf(transaction.commit()).join());
        }
        reply.put("errors", errors.stream().map(CompletableFuture::join).toList());
        return reply;
    }

    private static TypedMessageBuilder<Object> build(Sender sender, JsonNode message, Transaction transaction)
            throws IOException {
        Producer<Object> producer = sender.producer();
        TypedMessageBuilder<Object> builder;
        if (message.has("schema")) {
            builder = producer.newMessage(Schemas.of(message).schema());
        } else {
            builder = transaction == null ? producer.newMessage() : producer.newMessage(transaction);
        }
        int n = message.get("n").asInt();
        byte[] data = message.has("data") ? message.get("data").binaryValue() : null;
        builder.property("n", String.valueOf(n)).value(message.has("null") ? null : sender.typed().value(n, data));
        if (message.has("key")) {
            builder.key(message.get("key").asText());
        }
        if (message.has("keyBytes")) {
            builder.keyBytes(message.get("keyBytes").binaryValue());
        }
        if (message.has("delayMs")) {
            builder.deliverAfter(message.get("delayMs").asInt(), TimeUnit.MILLISECONDS);
        }
        return builder;
    }

    private static CompletableFuture<?> sendBlocking(TypedMessageBuilder<Object> message) {
        try {
            return CompletableFuture.completedFuture(message.send());
        } catch (PulsarClientException error) {
            return CompletableFuture.failedFuture(error);
        }
    }

    private static CompletableFuture<String> errorOf(CompletableFuture<?> outcome) {
        return outcome.handle((value, error) ->
                error == null ? null : (error instanceof CompletionException ? error.getCause() : error).toString());
    }

    private static String read(String path) {
        try {
            return Files.readString(Path.of(path));
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
    }
}
