// A franz-go producer, driven as ../drivers.py describes.
package main

import (
	"bufio"
	"context"
	"encoding/json"
	"os"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/scram"
)

type record struct {
	Topic     string
	Partition int32
	Value     []byte
}

type request struct {
	Bootstrap   string
	Compression string
	Transaction string
	Scram       []string
	Rounds      [][]record
	PauseMs     int
}

type reply struct {
	Errors  []*string `json:"errors"`
	Commits []*string `json:"commits"`
}

var codecs = map[string]kgo.CompressionCodec{
	"none":   kgo.NoCompression(),
	"gzip":   kgo.GzipCompression(),
	"snappy": kgo.SnappyCompression(),
	"lz4":    kgo.Lz4Compression(),
	"zstd":   kgo.ZstdCompression(),
}

func main() {
	input, output := json.NewDecoder(bufio.NewReader(os.Stdin)), json.NewEncoder(os.Stdout)
	for {
		var next request
		if input.Decode(&next) != nil {
			return
		}
		must(output.Encode(produce(next)))
	}
}

func connect(r request) *kgo.Client {
	options := []kgo.Opt{
		kgo.SeedBrokers(r.Bootstrap),
		kgo.ClientID("go"),
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerBatchCompression(codecs[r.Compression]),
		kgo.ProducerBatchMaxBytes(1024),
		kgo.ProducerLinger(0),
		kgo.MetadataMinAge(100 * time.Millisecond),
		kgo.WithLogger(kgo.BasicLogger(os.Stderr, kgo.LogLevelWarn, nil)),
	}
	if r.Transaction != "" {
		options = append(options, kgo.TransactionalID(r.Transaction))
	}
	if r.Scram != nil {
		options = append(options, kgo.SASL(scram.Auth{User: r.Scram[0], Pass: r.Scram[1]}.AsSha256Mechanism()))
	}
	client, err := kgo.NewClient(options...)
	must(err)
	return client
}

func produce(r request) reply {
	client := connect(r)
	defer client.Close()
	answer := reply{Commits: []*string{}}
	for _, round := range r.Rounds {
		if r.Transaction != "" {
			must(client.BeginTransaction())
		}
		errors := make([]*string, len(round))
		var sent sync.WaitGroup
		for index, each := range round {
			sent.Add(1)
			message := &kgo.Record{Topic: each.Topic, Partition: each.Partition, Value: each.Value}
			client.Produce(context.Background(), message, func(_ *kgo.Record, err error) {
				errors[index] = text(err)
				sent.Done()
			})
			time.Sleep(time.Duration(r.PauseMs) * time.Millisecond)
		}
		sent.Wait()
		answer.Errors = append(answer.Errors, errors...)
		if r.Transaction != "" {
			answer.Commits = append(answer.Commits, end(client, errors))
		}
	}
	return answer
}

// franz-go would commit without the records that failed, so the application has to abort.
func end(client *kgo.Client, errors []*string) *string {
	for _, failure := range errors {
		if failure != nil {
			must(client.EndTransaction(context.Background(), kgo.TryAbort))
			return failure
		}
	}
	return text(client.EndTransaction(context.Background(), kgo.TryCommit))
}

func text(err error) *string {
	if err == nil {
		return nil
	}
	message := err.Error()
	return &message
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}
