import com.fasterxml.jackson.databind.JsonNode;
import com.google.protobuf.Api;
import com.google.protobuf.Method;
import java.math.BigDecimal;
import java.nio.charset.StandardCharsets;
import java.time.Instant;
import java.time.LocalDate;
import java.util.List;
import java.util.Map;
import java.util.function.IntFunction;
import org.apache.pulsar.client.api.Schema;
import org.apache.pulsar.client.api.schema.SchemaDefinition;
import org.apache.pulsar.common.schema.KeyValue;
import org.apache.pulsar.common.schema.KeyValueEncodingType;
import org.apache.pulsar.common.schema.SchemaInfo;
import org.apache.pulsar.common.schema.SchemaType;

/** The schemas that a request can name, each with correct objects to write. */
final class Schemas {
    private Schemas() {}

    /** A schema, the correct object for a message's number, and the value that sends given bytes as they are. */
    record Typed(Schema<Object> schema, IntFunction<Object> sample, boolean keyValue) {
        Object value(int n, byte[] data) {
            Object value = data != null ? data : sample.apply(n);
            return keyValue ? new KeyValue<>("key-" + n, value) : value;
        }
    }

    enum Status { NEW, PAID }

    public static final class Line {
        public String sku = "fig";
        public int count = 2;
    }

    /** A class as applications write them. */
    public static final class Invoice {
        public String id;
        public double amount = 9.5;
        public String note;
        public Status status = Status.PAID;
        public List<Line> lines = List.of(new Line(), new Line());
        public Map<String, Long> totals = Map.of("net", 8L);
        public byte[] signature = {0, -1, 7};
        public Instant created = Instant.ofEpochSecond(1_700_000_000L, 5_000_000);
        public LocalDate due = LocalDate.of(2024, 2, 29);
        public BigDecimal tax = new BigDecimal("1.50");

        static Invoice numbered(int n) {
            Invoice invoice = new Invoice();
            invoice.id = "invoice-" + n;
            return invoice;
        }
    }

    static Typed of(JsonNode request) {
        if (request.has("schema")) {
            return new Typed(new Unchecked<>(Schema.BYTES, info(request.get("schema"))), null, false);
        }
        if (request.has("typed")) {
            return named(request.get("typed").asText());
        }
        return new Typed(erased(Schema.BYTES), null, false);
    }

    private static Typed named(String name) {
        return switch (name) {
            case "avro" -> typed(avroInvoice(), Invoice::numbered);
            case "json" -> typed(Schema.JSON(Invoice.class), Invoice::numbered);
            case "protobuf" -> typed(Schema.PROTOBUF(Api.class), Schemas::api);
            case "protobuf-native" -> typed(Schema.PROTOBUF_NATIVE(Api.class), Schemas::api);
            case "string" -> typed(Schema.STRING, n -> "zażółć " + n);
            case "bool" -> typed(Schema.BOOL, n -> n % 2 == 0);
            case "int32" -> typed(Schema.INT32, n -> n);
            case "int64" -> typed(Schema.INT64, n -> (long) n);
            case "double" -> typed(Schema.DOUBLE, n -> n / 4.0);
            case "instant" -> typed(Schema.INSTANT, n -> Instant.ofEpochSecond(n, 5));
            case "local-date" -> typed(Schema.LOCAL_DATE, LocalDate::ofEpochDay);
            case "key-value-inline" -> keyValue(KeyValueEncodingType.INLINE);
            case "key-value-separated" -> keyValue(KeyValueEncodingType.SEPARATED);
            default -> throw new IllegalArgumentException("no typed schema " + name);
        };
    }

    private static Schema<Invoice> avroInvoice() {
        return Schema.AVRO(
                SchemaDefinition.<Invoice>builder().withPojo(Invoice.class).withJSR310ConversionEnabled(true).build());
    }

    private static Api api(int n) {
        return Api.newBuilder().setName("api-" + n).addMethods(Method.newBuilder().setName("get")).build();
    }

    private static <T> Typed typed(Schema<T> schema, IntFunction<T> sample) {
        return new Typed(new Unchecked<>(schema, schema.getSchemaInfo()), sample::apply, false);
    }

    private static Typed keyValue(KeyValueEncodingType encoding) {
        Typed value = named("avro");
        return new Typed(erased(Schema.KeyValue(Schema.STRING, value.schema(), encoding)), value.sample(), true);
    }

    private static SchemaInfo info(JsonNode schema) {
        return SchemaInfo.builder()
                .name("declared")
                .type(SchemaType.valueOf(schema.get("type").asText()))
                .schema(schema.get("definition").asText().getBytes(StandardCharsets.UTF_8))
                .properties(Map.of())
                .build();
    }

    @SuppressWarnings("unchecked")
    private static Schema<Object> erased(Schema<?> schema) {
        return (Schema<Object>) schema;
    }

    /** Declares `info`, writes objects with the stock serializer, and lets bytes through untouched. */
    private record Unchecked<T>(Schema<T> serializer, SchemaInfo info) implements Schema<Object> {
        @Override
        public byte[] encode(Object value) {
            return value instanceof byte[] bytes ? bytes : erased(serializer).encode(value);
        }

        @Override
        public SchemaInfo getSchemaInfo() {
            return info;
        }

        @Override
        public Schema<Object> clone() {
            return this;
        }
    }
}
