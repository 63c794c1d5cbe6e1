import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.clients.producer.RecordMetadata;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/** A Java producer, driven as ../drivers.py describes. */
public final class Driver {
    private Driver() {}

    public static void main(String[] arguments) throws Exception {
        var json = new ObjectMapper();
        var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line; (line = input.readLine()) != null; ) {
            System.out.println(json.writeValueAsString(produce(json.readTree(line))));
        }
    }

    private static KafkaProducer<byte[], byte[]> connect(JsonNode request) {
        Map<String, Object> settings = new HashMap<>();
        settings.put("bootstrap.servers", request.get("bootstrap").asText());
        settings.put("client.id", "java");
        settings.put("compression.type", request.get("compression").asText());
        settings.put("batch.size", 512);
        settings.put("linger.ms", 1);
        settings.put("enable.idempotence", request.get("idempotent").asBoolean());
        if (request.hasNonNull("transaction")) {
            settings.put("transactional.id", request.get("transaction").asText());
        }
        if (request.hasNonNull("scram")) {
            JsonNode login = request.get("scram");
            settings.put("security.protocol", "SASL_PLAINTEXT");
            settings.put("sasl.mechanism", "SCRAM-SHA-256");
            settings.put("sasl.jaas.config", "org.apache.kafka.common.security.scram.ScramLoginModule required"
                    + " username=" + login.get(0) + " password=" + login.get(1) + ";");
        }
        return new KafkaProducer<>(settings, new ByteArraySerializer(), new ByteArraySerializer());
    }

    private static Map<String, List<String>> produce(JsonNode request) throws Exception {
        List<String> errors = new ArrayList<>();
        List<String> commits = new ArrayList<>();
        boolean transactional = request.hasNonNull("transaction");
        try (var producer = connect(request)) {
            if (transactional) {
                producer.initTransactions();
            }
            for (JsonNode round : request.get("rounds")) {
                if (transactional) {
                    producer.beginTransaction();
                }
                List<Future<RecordMetadata>> receipts = new ArrayList<>();
                for (JsonNode record : round) {
                    receipts.add(send(producer, record));
                    Thread.sleep(request.get("pauseMs").asInt());
                }
                if (transactional) {
                    commits.add(commit(producer));
                }
                for (var receipt : receipts) {
                    errors.add(failure(receipt));
                }
            }
        }
        return Map.of("errors", errors, "commits", commits);
    }

    private static Future<RecordMetadata> send(KafkaProducer<byte[], byte[]> producer, JsonNode record)
            throws Exception {
        String topic = record.get("topic").asText();
        byte[] value = record.get("value").binaryValue();
        try {
            return producer.send(new ProducerRecord<>(topic, record.get("partition").asInt(), null, value));
        } catch (KafkaException error) {
            return CompletableFuture.failedFuture(error);
        }
    }

    private static String commit(KafkaProducer<byte[], byte[]> producer) {
        try {
            producer.commitTransaction();
            return null;
        } catch (KafkaException error) {
            producer.abortTransaction();
            return error + ": " + error.getCause();
        }
    }

    private static String failure(Future<RecordMetadata> receipt) throws InterruptedException {
        try {
            receipt.get();
            return null;
        } catch (ExecutionException error) {
            return error.getCause().toString();
        }
    }
}
