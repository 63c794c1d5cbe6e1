import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.TimeUnit;
import org.apache.pulsar.client.api.Consumer;
import org.apache.pulsar.client.api.ConsumerBuilder;
import org.apache.pulsar.client.api.DeadLetterPolicy;
import org.apache.pulsar.client.api.Message;
import org.apache.pulsar.client.api.MessageId;
import org.apache.pulsar.client.api.PulsarClient;
import org.apache.pulsar.client.api.Reader;
import org.apache.pulsar.client.api.Schema;
import org.apache.pulsar.client.api.SubscriptionInitialPosition;
import org.apache.pulsar.client.api.SubscriptionType;
import org.apache.pulsar.client.api.TableView;

/** Each way of reading a topic. All give the numbers of the messages that they read. */
final class Consumers {
    private static final int PATIENCE_SECONDS = 90;

    private Consumers() {}

    static List<Integer> consume(PulsarClient client, String kind, String topic, int count) throws Exception {
        ConsumerBuilder<byte[]> consumer = client.newConsumer()
                .subscriptionName(kind)
                .subscriptionInitialPosition(SubscriptionInitialPosition.Earliest);
        return switch (kind) {
            case "Reader" -> read(client, topic);
            case "TableView" -> view(client, topic);
            case "Pattern" -> receive(consumer.topicsPattern(topic), count);
            case "DeadLetter" -> giveUp(client, topic, count);
            default -> receive(consumer.topic(topic).subscriptionType(SubscriptionType.valueOf(kind)), count);
        };
    }

    private static List<Integer> receive(ConsumerBuilder<byte[]> builder, int count) throws Exception {
        List<Integer> numbers = new ArrayList<>();
        try (Consumer<byte[]> consumer = builder.isAckReceiptEnabled(true)
                .acknowledgmentGroupTime(0, TimeUnit.SECONDS).subscribe()) {
            while (numbers.size() < count) {
                Message<byte[]> message = consumer.receive(PATIENCE_SECONDS, TimeUnit.SECONDS);
                numbers.add(number(message));
                consumer.acknowledge(message);
            }
        }
        return numbers;
    }

    private static List<Integer> read(PulsarClient client, String topic) throws Exception {
        List<Integer> numbers = new ArrayList<>();
        try (Reader<byte[]> reader = client.newReader().topic(topic).startMessageId(MessageId.earliest).create()) {
            while (reader.hasMessageAvailable()) {
                numbers.add(number(reader.readNext(PATIENCE_SECONDS, TimeUnit.SECONDS)));
            }
        }
        return numbers;
    }

    /** A table view shows no properties, so the keys stand for the numbers. */
    private static List<Integer> view(PulsarClient client, String topic) throws Exception {
        try (TableView<byte[]> view = client.newTableView(Schema.BYTES).topic(topic).create()) {
            return view.keySet().stream().map(Integer::valueOf).sorted().toList();
        }
    }

    /** Passes each message to the retry topic, and from there to the dead-letter topic. */
    private static List<Integer> giveUp(PulsarClient client, String topic, int count) throws Exception {
        List<Integer> numbers = new ArrayList<>();
        try (var consumer = client.newConsumer()
                .topic(topic)
                .subscriptionName("worker")
                .subscriptionType(SubscriptionType.Shared)
                .subscriptionInitialPosition(SubscriptionInitialPosition.Earliest)
                .enableRetry(true)
                .deadLetterPolicy(DeadLetterPolicy.builder().maxRedeliverCount(1).build())
                .subscribe()) {
            while (numbers.size() < 2 * count) {
                var message = consumer.receive(PATIENCE_SECONDS, TimeUnit.SECONDS);
                numbers.add(number(message));
                consumer.reconsumeLater(message, 0, TimeUnit.MILLISECONDS);
            }
        }
        return numbers;
    }

    private static int number(Message<?> message) {
        if (message == null) {
            throw new IllegalStateException("no message within " + PATIENCE_SECONDS + " s");
        }
        return Integer.parseInt(message.getProperty("n"));
    }
}
