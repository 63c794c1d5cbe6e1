import java.io.IOException;
import java.nio.file.Path;
import org.apache.avro.AvroRuntimeException;
import org.apache.avro.Schema;
import org.apache.avro.SchemaCompatibility;

/** For each pair of schema files, old then new, prints whether the new one can read the old one's data. */
public final class Resolve {
    private Resolve() {}

    public static void main(String[] files) throws IOException {
        for (int index = 0; index < files.length; index += 2) {
            System.out.println(reads(parse(files[index + 1]), parse(files[index])));
        }
    }

    private static Schema parse(String file) throws IOException {
        // As in Pulsar's broker, defaults are not checked against their types.
        return new Schema.Parser().setValidateDefaults(false).parse(Path.of(file).toFile());
    }

    private static boolean reads(Schema reader, Schema writer) {
        try {
            return SchemaCompatibility.checkReaderWriterCompatibility(reader, writer).getType()
                    == SchemaCompatibility.SchemaCompatibilityType.COMPATIBLE;
        } catch (AvroRuntimeException fieldMatchesSeveral) {
            return false;
        }
    }
}
