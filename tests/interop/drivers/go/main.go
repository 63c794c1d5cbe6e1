// Drives the Go client. ../README.md has the protocol.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"strconv"
	"sync"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"
)

type request struct {
	Op, URL, CA, Cert, Key, TokenFile             string
	Transactions                                  bool
	TimeoutMs                                     int
	Topic, Name, Compression, Typed, Transaction  string
	Schema                                        *declared
	Batch, ChunkSize                              uint
	BatchDelayMs, SendTimeoutMs, Producer, Window int
	Messages                                      []message
}

type message struct {
	N, DelayMs int
	Data       []byte
	Key        string
	Schema     *declared
}

type reply map[string]any

type sender struct {
	pulsar.Producer
	sample func(int) any
}

type driver struct {
	client  pulsar.Client
	senders []sender
}

func main() {
	var d driver
	input, output := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	for input.More() {
		var r request
		if err := input.Decode(&r); err != nil {
			log.Fatal(err)
		}
		answer, err := d.answer(r)
		if err != nil {
			answer = reply{"error": err.Error()}
		}
		if err := output.Encode(answer); err != nil {
			log.Fatal(err)
		}
	}
}

func (d *driver) answer(r request) (reply, error) {
	switch r.Op {
	case "connect":
		return reply{}, d.connect(r)
	case "producer":
		err := d.addProducer(r)
		return reply{"producer": len(d.senders) - 1}, err
	case "send":
		return d.send(r)
	case "disconnect":
		for _, s := range d.senders {
			s.Close()
		}
		d.senders = nil
		d.client.Close()
		return reply{}, nil
	}
	return nil, fmt.Errorf("no operation %q", r.Op)
}

func (d *driver) connect(r request) (err error) {
	options := pulsar.ClientOptions{
		URL: r.URL, TLSTrustCertsFilePath: r.CA, TLSValidateHostname: true, EnableTransaction: r.Transactions,
		OperationTimeout: milliseconds(r.TimeoutMs),
	}
	if r.Cert != "" {
		options.Authentication = pulsar.NewAuthenticationTLS(r.Cert, r.Key)
	}
	if r.TokenFile != "" {
		options.Authentication = pulsar.NewAuthenticationTokenFromFile(r.TokenFile)
	}
	d.client, err = pulsar.NewClient(options)
	return err
}

func (d *driver) addProducer(r request) (err error) {
	// Older versions have no name for Snappy.
	compressions := map[string]pulsar.CompressionType{
		"LZ4": pulsar.LZ4, "ZLIB": pulsar.ZLib, "ZSTD": pulsar.ZSTD, "SNAPPY": pulsar.ZSTD + 1,
	}
	options := pulsar.ProducerOptions{
		Topic:                   r.Topic,
		Name:                    r.Name,
		SendTimeout:             milliseconds(r.SendTimeoutMs),
		CompressionType:         compressions[r.Compression],
		DisableBatching:         r.Batch == 0,
		BatchingMaxMessages:     r.Batch,
		BatchingMaxPublishDelay: milliseconds(r.BatchDelayMs),
		EnableChunking:          r.ChunkSize != 0,
		ChunkMaxMessageSize:     r.ChunkSize,
	}
	if r.SendTimeoutMs == 0 {
		options.SendTimeout = -1
	}
	var s sender
	if r.Typed != "" {
		options.Schema, s.sample, err = typedSchema(r.Typed)
	} else if r.Schema != nil {
		options.Schema, err = r.Schema.schema()
	}
	if err != nil {
		return err
	}
	if s.Producer, err = d.client.CreateProducer(options); err == nil {
		d.senders = append(d.senders, s)
	}
	return err
}

func (d *driver) send(r request) (_ reply, err error) {
	s, ctx := d.senders[r.Producer], context.Background()
	var transaction pulsar.Transaction
	if r.Transaction != "" {
		if transaction, err = d.client.NewTransaction(time.Minute); err != nil {
			return nil, err
		}
	}
	errors := make([]*string, len(r.Messages))
	room := make(chan struct{}, r.Window)
	var pending sync.WaitGroup
	for i, m := range r.Messages {
		built, err := s.build(m, transaction)
		if err != nil {
			return nil, err
		}
		if r.Window == 1 {
			_, err := s.Send(ctx, built)
			errors[i] = text(err)
			continue
		}
		room <- struct{}{}
		pending.Add(1)
		s.SendAsync(ctx, built, func(_ pulsar.MessageID, _ *pulsar.ProducerMessage, err error) {
			errors[i] = text(err)
			<-room
			pending.Done()
		})
	}
	answer := reply{"errors": errors}
	if r.Transaction == "wait" {
		pending.Wait()
	}
	if transaction != nil {
		answer["commit"] = text(transaction.Commit(ctx))
	}
	pending.Wait()
	return answer, nil
}

func (s sender) build(m message, transaction pulsar.Transaction) (built *pulsar.ProducerMessage, err error) {
	built = &pulsar.ProducerMessage{
		Payload:      m.Data,
		Key:          m.Key,
		Properties:   map[string]string{"n": strconv.Itoa(m.N)},
		DeliverAfter: milliseconds(m.DelayMs),
		Transaction:  transaction,
	}
	if m.Data == nil {
		built.Value = s.sample(m.N)
	}
	if m.Schema != nil {
		built.Schema, err = m.Schema.schema()
	}
	return built, err
}

func milliseconds(count int) time.Duration {
	return time.Duration(count) * time.Millisecond
}

func text(err error) *string {
	if err == nil {
		return nil
	}
	message := err.Error()
	return &message
}
