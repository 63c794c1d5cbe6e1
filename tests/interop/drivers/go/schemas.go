package main

import (
	"fmt"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"
	"google.golang.org/protobuf/types/known/apipb"
)

type declared struct {
	Type       string
	Definition string
}

func (d *declared) schema() (pulsar.Schema, error) {
	kinds := map[string]pulsar.SchemaType{"AVRO": pulsar.AVRO, "JSON": pulsar.JSON}
	return pulsar.NewSchema(kinds[d.Type], []byte(d.Definition), nil)
}

const invoiceDefinition = `{"type": "record", "name": "Invoice", "fields": [
	{"name": "id", "type": "string"},
	{"name": "amount", "type": "double"},
	{"name": "note", "type": ["null", "string"]},
	{"name": "tags", "type": {"type": "array", "items": "string"}},
	{"name": "returns", "type": {"type": "array", "items": "string"}},
	{"name": "totals", "type": {"type": "map", "values": "long"}},
	{"name": "created", "type": {"type": "long", "logicalType": "timestamp-millis"}}]}`

// invoice is a struct as applications write them: one JSON tag is missing, and a slice stays nil.
type invoice struct {
	ID      string           `avro:"id" json:"id"`
	Amount  float64          `avro:"amount"`
	Note    *string          `avro:"note" json:"note"`
	Tags    []string         `avro:"tags" json:"tags"`
	Returns []string         `avro:"returns" json:"returns"`
	Totals  map[string]int64 `avro:"totals" json:"totals"`
	Created time.Time        `avro:"created" json:"created"`
}

func sampleInvoice(n int) any {
	return invoice{
		ID:      fmt.Sprint("invoice-", n),
		Amount:  9.5,
		Tags:    []string{"a", "b"},
		Totals:  map[string]int64{"net": 8},
		Created: time.Unix(1_700_000_000, 0),
	}
}

// typedSchema gives a stock schema, and the correct object for a message's number.
func typedSchema(name string) (pulsar.Schema, func(int) any, error) {
	switch name {
	case "avro":
		return pulsar.NewAvroSchema(invoiceDefinition, nil), sampleInvoice, nil
	case "json":
		return pulsar.NewJSONSchema(invoiceDefinition, nil), sampleInvoice, nil
	case "protobuf-native":
		return pulsar.NewProtoNativeSchemaWithMessage(&apipb.Api{}, nil), func(n int) any {
			return &apipb.Api{Name: fmt.Sprint("api-", n), Methods: []*apipb.Method{{Name: "get"}}}
		}, nil
	case "string":
		return pulsar.NewStringSchema(nil), func(n int) any { return fmt.Sprint("zażółć ", n) }, nil
	case "int32":
		return pulsar.NewInt32Schema(nil), func(n int) any { return int32(n) }, nil
	case "double":
		return pulsar.NewDoubleSchema(nil), func(n int) any { return float64(n) / 4 }, nil
	}
	return nil, nil, fmt.Errorf("no typed schema %q", name)
}
