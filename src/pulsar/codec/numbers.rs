//! The protocol's numbers: commands, errors, and each message's fields.

macro_rules! numbers {
    ($($(#[$doc:meta])* $module:ident { $($name:ident = $number:literal),* $(,)? })*) => {
        $($(#[$doc])* pub mod $module { $(pub const $name: u32 = $number;)* })*
    };
}

numbers! {
    /// A command's type, which is also the number of the field that holds its body.
    kind {
        CONNECT = 2, CONNECTED = 3, SUBSCRIBE = 4, PRODUCER = 5, SEND = 6, SEND_RECEIPT = 7, SEND_ERROR = 8,
        MESSAGE = 9, ACK = 10, FLOW = 11, UNSUBSCRIBE = 12, SUCCESS = 13, ERROR = 14, CLOSE_PRODUCER = 15,
        CLOSE_CONSUMER = 16, PRODUCER_SUCCESS = 17, PING = 18, PONG = 19, PARTITIONS = 21,
        PARTITIONS_RESPONSE = 22, LOOKUP = 23, LOOKUP_RESPONSE = 24, LAST_MESSAGE_ID = 29,
        LAST_MESSAGE_ID_RESPONSE = 30, GET_SCHEMA = 34, GET_SCHEMA_RESPONSE = 35, AUTH_CHALLENGE = 36,
        AUTH_RESPONSE = 37, GET_OR_CREATE_SCHEMA = 39, GET_OR_CREATE_SCHEMA_RESPONSE = 40, NEW_TXN = 50,
        END_TXN = 56, END_TXN_RESPONSE = 57, COORDINATOR_CONNECT = 62, TOPIC_MIGRATED = 68,
        SCALABLE_TOPIC_UPDATE = 71, COORDINATOR_ASSIGNMENTS = 80,
    }
    code {
        METADATA = 1, PERSISTENCE = 2, AUTHENTICATION = 3, AUTHORIZATION = 4, SERVICE_NOT_READY = 6,
        QUOTA_EXCEEDED = 8, CHECKSUM = 9, TOPIC_NOT_FOUND = 11, TOO_MANY_REQUESTS = 14,
        INCOMPATIBLE_SCHEMA = 18, COORDINATOR_NOT_FOUND = 20, NOT_ALLOWED = 22,
    }
    connect {
        CLIENT_VERSION = 1, AUTH_METHOD = 2, AUTH_DATA = 3, PROTOCOL_VERSION = 4, AUTH_METHOD_NAME = 5,
        PROXY_TO_BROKER = 6, ORIGINAL_PRINCIPAL = 7, ORIGINAL_AUTH_DATA = 8, ORIGINAL_AUTH_METHOD = 9,
        FEATURES = 10,
    }
    connected { SERVER_VERSION = 1, PROTOCOL_VERSION = 2, MAX_MESSAGE_SIZE = 3, FEATURES = 4 }
    auth_response { CLIENT_VERSION = 1, RESPONSE = 2, PROTOCOL_VERSION = 3 }
    auth_data { METHOD_NAME = 1, DATA = 2 }
    subscribe {
        TOPIC = 1, SUBSCRIPTION = 2, TYPE = 3, CONSUMER_ID = 4, REQUEST_ID = 5, CONSUMER_NAME = 6, DURABLE = 8,
        START_MESSAGE_ID = 9, SCHEMA = 12, INITIAL_POSITION = 13, FORCE_TOPIC_CREATION = 15,
    }
    producer { TOPIC = 1, PRODUCER_ID = 2, REQUEST_ID = 3, NAME = 4, SCHEMA = 7, NAME_IS_THE_USERS = 9 }
    producer_success { REQUEST_ID = 1, NAME = 2, LAST_SEQUENCE_ID = 3, SCHEMA_VERSION = 4, READY = 6 }
    send {
        PRODUCER_ID = 1, SEQUENCE_ID = 2, NUM_MESSAGES = 3, TXN_LEAST = 4, TXN_MOST = 5,
        HIGHEST_SEQUENCE_ID = 6, IS_CHUNK = 7,
    }
    send_receipt { PRODUCER_ID = 1, SEQUENCE_ID = 2, MESSAGE_ID = 3, HIGHEST_SEQUENCE_ID = 4 }
    send_error { PRODUCER_ID = 1, SEQUENCE_ID = 2, CODE = 3, MESSAGE = 4 }
    message { CONSUMER_ID = 1, MESSAGE_ID = 2 }
    message_id { LEDGER = 1, ENTRY = 2, PARTITION = 3, BATCH_INDEX = 4 }
    flow { CONSUMER_ID = 1, PERMITS = 2 }
    success { REQUEST_ID = 1 }
    error { REQUEST_ID = 1, CODE = 2, MESSAGE = 3 }
    /// `CloseProducer` and `CloseConsumer` alike.
    close { ID = 1, REQUEST_ID = 2, ASSIGNED_URL = 3, ASSIGNED_TLS_URL = 4 }
    partitions { TOPIC = 1, REQUEST_ID = 2 }
    partitions_response { PARTITIONS = 1, REQUEST_ID = 2, RESPONSE = 3, CODE = 4, MESSAGE = 5 }
    lookup { TOPIC = 1, REQUEST_ID = 2, AUTHORITATIVE = 3 }
    lookup_response {
        URL = 1, TLS_URL = 2, RESPONSE = 3, REQUEST_ID = 4, AUTHORITATIVE = 5, CODE = 6, MESSAGE = 7,
        THROUGH_SERVICE_URL = 8,
    }
    lookup_answer { REDIRECT = 0, CONNECT = 1, FAILED = 2 }
    last_message_id { CONSUMER_ID = 1, REQUEST_ID = 2 }
    last_message_id_response { MESSAGE_ID = 1, REQUEST_ID = 2 }
    get_schema { REQUEST_ID = 1, TOPIC = 2, VERSION = 3 }
    get_schema_response { REQUEST_ID = 1, CODE = 2, MESSAGE = 3, SCHEMA = 4, VERSION = 5 }
    get_or_create_schema { REQUEST_ID = 1, TOPIC = 2, SCHEMA = 3 }
    get_or_create_schema_response { REQUEST_ID = 1, CODE = 2, MESSAGE = 3, VERSION = 4 }
    coordinator_connect { REQUEST_ID = 1, COORDINATOR = 2 }
    new_txn { REQUEST_ID = 1, COORDINATOR = 3 }
    /// The other commands about a transaction start with the same three fields.
    end_txn { REQUEST_ID = 1, TXN_LEAST = 2, TXN_MOST = 3, ACTION = 4 }
    end_txn_response { REQUEST_ID = 1, CODE = 4, MESSAGE = 5 }
    schema { NAME = 1, DATA = 3, TYPE = 4, PROPERTIES = 5 }
    property { KEY = 1, VALUE = 2 }
    metadata {
        PRODUCER_NAME = 1, SEQUENCE_ID = 2, PUBLISH_TIME = 3, PROPERTIES = 4, REPLICATED_FROM = 5, KEY = 6,
        COMPRESSION = 8,
        UNCOMPRESSED_SIZE = 9, BATCH_SIZE = 11, EVENT_TIME = 12, ENCRYPTION_KEYS = 13, SCHEMA_VERSION = 16,
        KEY_IS_BASE64 = 17, ORDERING_KEY = 18, MARKER_TYPE = 20, HIGHEST_SEQUENCE_ID = 24, NULL_VALUE = 25,
        UUID = 26, CHUNK_COUNT = 27, CHUNKED_SIZE = 28, CHUNK_ID = 29, NULL_KEY = 30,
    }
    /// What stands before each message of a batch.
    batched {
        PROPERTIES = 1, KEY = 2, PAYLOAD_SIZE = 3, COMPACTED_OUT = 4, EVENT_TIME = 5, KEY_IS_BASE64 = 6,
        ORDERING_KEY = 7, SEQUENCE_ID = 8, NULL_VALUE = 9, NULL_KEY = 10,
    }
}
