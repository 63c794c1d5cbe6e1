import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import org.apache.pulsar.client.api.Producer;
import org.apache.pulsar.client.api.PulsarClient;
import org.apache.pulsar.client.api.Schema;

/**
 * Sends Avro payloads with the official client, at a steady rate. pulsar-perf reads payloads as lines of text,
 * which Avro is not, and one process for all rounds keeps the JVM warm.
 *
 * <p>The arguments are a folder that `schemagate bench --export` has filled, and a topic. Each line of input is
 * `URL RATE SECONDS BATCHED`, and is answered, once all is acknowledged, with `done MESSAGES BYTES`.
 */
public final class Produce {
    private final List<byte[]> payloads = new ArrayList<>();
    private final Map<String, Producer<byte[]>> producers = new HashMap<>();
    private final Schema<byte[]> schema;
    private final String topic;

    private Produce(Path folder, String topic) throws IOException {
        this.topic = topic;
        schema = Schema.NATIVE_AVRO(new org.apache.avro.Schema.Parser().parse(folder.resolve("schema.avsc").toFile()));
        try (DirectoryStream<Path> files = Files.newDirectoryStream(folder.resolve("valid"))) {
            for (Path file : files) {
                payloads.add(Files.readAllBytes(file));
            }
        }
    }

    public static void main(String[] arguments) throws IOException {
        Thread.setDefaultUncaughtExceptionHandler((thread, error) -> fail(error));
        Produce produce = new Produce(Path.of(arguments[0]), arguments[1]);
        BufferedReader orders = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String order = orders.readLine(); order != null; order = orders.readLine()) {
            String[] words = order.split(" ");
            Producer<byte[]> producer = produce.producer(words[0], Boolean.parseBoolean(words[3]));
            produce.send(producer, Double.parseDouble(words[1]), Double.parseDouble(words[2]));
        }
        System.exit(0);
    }

    private Producer<byte[]> producer(String url, boolean batched) throws IOException {
        if (!producers.containsKey(url)) {
            PulsarClient client = PulsarClient.builder().serviceUrl(url).build();
            producers.put(url, client.newProducer(schema).topic(topic).blockIfQueueFull(true)
                    .enableBatching(batched).batchingMaxPublishDelay(1, TimeUnit.MILLISECONDS).create());
        }
        return producers.get(url);
    }

    private void send(Producer<byte[]> producer, double rate, double seconds) {
        long start = System.nanoTime();
        long count = Math.max(1, Math.round(rate * seconds));
        long bytes = 0;
        CompletableFuture<?> last = CompletableFuture.completedFuture(null);
        for (long sent = 0; sent < count; sent++) {
            LockSupport.parkNanos(start + (long) (sent * 1e9 / rate) - System.nanoTime());
            byte[] payload = payloads.get((int) (sent % payloads.size()));
            bytes += payload.length;
            last = producer.sendAsync(payload).exceptionally(Produce::fail);
        }
        last.join();
        System.out.println("done " + count + " " + bytes);
    }

    private static <T> T fail(Throwable error) {
        error.printStackTrace();
        Runtime.getRuntime().halt(1);
        return null;
    }
}
