// Stores that an optimiser removes or moves past a node. In the source, every contract of stale.req.toml holds.
#include <cstdlib>
#include <cstring>
#include <new>
#include <stdexcept>

#define NOINLINE __attribute__((noinline))

struct Job {
    int size, urgent;
    unsigned low : 4, high : 4;
    char name[8];
    Job *next;
    NOINLINE int in_class() { return size * 2; }
};

volatile int sink;
static int only_written, depth;
static Job *last_job;
int turns, later;

struct Guard {
    Guard() { depth++; }
    ~Guard() { depth--; }
};

int in_other_unit(Job *job);
void sync_with(int port);
int urgency(const Job *job) { return job->urgent; }
NOINLINE int by_size(Job *job) { return job->size * 2; }
NOINLINE int by_bits(Job *job) { return job->low; }
NOINLINE int by_initial(Job *job) { return job->name[0]; }
NOINLINE int by_next(Job *job) { return job->next->size; }
NOINLINE int on_heap(Job *job) { return job->size * 3; }
NOINLINE void overwrite(Job *job) { job->urgent = sink; }
NOINLINE void mark() { sink = 1; }
NOINLINE void guarded() { sink = 2; }
NOINLINE void in_loop() { sink = 3; }
NOINLINE void before_store() { sink = 4; }
NOINLINE void from_caller() { sink = 5; }
NOINLINE int reads_all(Job *job) { return job->size + job->urgent + depth; }

struct Message { int id, priority, length; char data[20]; };
struct Setting { int id, priority = 7, spare[8]; };
NOINLINE void by_list(Message *message) { sink = message->id + message->length; }
NOINLINE void by_assigned_list(Message *message) { sink = message->id - message->length; }
NOINLINE void by_helper(Message *message) { sink = message->id ^ message->length; }
NOINLINE void by_two_helpers(Message *message) { sink = message->id | message->length; }
NOINLINE void by_default(Setting *setting) { sink = setting->id + setting->spare[2]; }
NOINLINE void clear(Message *message) { *message = {}; }
static void prepare(Message *message) { std::memset(message, 0, sizeof *message); message->priority = 7; }
static void prepare_by_call(Message *message) { clear(message); message->priority = 7; }
NOINLINE void send_listed(int id) { Message message = {id, 7}; by_list(&message); }
NOINLINE void send_assigned(Message *message, int id) { *message = {id, 7}; by_assigned_list(message); message->priority = 0; }
NOINLINE void send_prepared() { Message message; prepare(&message); by_helper(&message); }
NOINLINE void send_cleared() { Message message; prepare_by_call(&message); by_two_helpers(&message); }
NOINLINE void send_default() { Setting setting{}; by_default(&setting); }

const Message ALARM = {1, 7, 3};
Message current;
struct Order { int id, priority, length; char data[20]; Order(int id, int priority) : id(id), priority(priority) {} };
void (*volatile trace)(Order *) = [](Order *) {};
NOINLINE void by_copy(Message *message) { sink = message->id + 1; }
NOINLINE void by_chain(Message *message) { sink = message->id + 2; }
NOINLINE void by_temporary(Order *order) { sink = order->id + 3; }
NOINLINE void by_binding(Order *order) { sink = order->id + 4; }
NOINLINE void by_placement(Order *order) { sink = order->id + 5; }
NOINLINE void send_copy() { current = ALARM; by_copy(&current); current.priority = 0; }
NOINLINE void send_chained(int id) { Message message; message.id = message.priority = id + 6; by_chain(&message); }
NOINLINE void send_temporary(int id) { Order order(id, 1); trace(&order); order = Order(id, 7); by_temporary(&order); }
NOINLINE void send_bound(int id) { Order order(id, 1); trace(&order); auto &[a, b, c, d] = order; b = 7; by_binding(&order); }
NOINLINE void send_placed(int id) { Order order(id, 1); trace(&order); new (&order) Order(id, 7); by_placement(&order); }

// The array keeps the object in the frame, while its count lives in a register.
struct Ring { int count; char bytes[8]; };
static void put(Ring *ring, int byte) { sink = byte; ring->bytes[ring->count] = byte; ring->count++; }
static int take(Ring *ring) { sink = ring->count; ring->count--; return ring->bytes[ring->count]; }
NOINLINE void feed(int bytes) {
    Ring ring = {0};
    for (int i = 0; i < bytes; i++) put(&ring, i);
    while (ring.count) sink = take(&ring);
}

struct Sum { unsigned value; int spare; };
void (*volatile show)(Sum *) = [](Sum *) {};
static void start(Sum *sum) { sum->value = 7; sink = 1; }
static void add(Sum *sum, int byte) { sum->value = sum->value * 3 + byte; sink = sum->value; }
NOINLINE void receive(int bytes) {
    Sum sum;
    start(&sum);
    for (int i = 0; i < bytes; i++) add(&sum, i);
    show(&sum);
    add(&sum, 1);
    sync_with(sum.value);
    add(&sum, 2);
}

// Its unused argument is described by its value on entry, as if its register held the room for a result.
NOINLINE int ignore(Job *job, Job *other, int spare, int port) {
    if (!other || port == 3) later = 2;
    switch (port) {
    case 5: sync_with(port); break;
    case 1: sync_with(port);
    }
    return 0;
}
NOINLINE void send_ignored(int port) { Job job = {port, 7}; sink = ignore(&job, nullptr, 0, port) + port; }

struct Version { long serial, spare[3]; };
static Version active;
NOINLINE Version load(int number) { Version version = {number, {1, 2, 3}}; sink = number; return version; }
NOINLINE void reload(int count) {
    for (int number = 1; number <= count; number++) {
        active = load(number);
        sync_with(active.serial);
    }
}

struct Bus { int is_locked, sent; } bus;
NOINLINE void transfer(int byte) noexcept { sync_with(byte); }
NOINLINE void send_locked(Bus *__restrict own, int byte) { own->is_locked = 1; transfer(byte); own->is_locked = 0; own->sent++; }

// An unwinding caller keeps the object in the frame, although its last store is gone.
struct Connection {
    int port = -1, sent = 0;
    void send(int bytes) {
        if (port < 0 || bytes > 9) throw std::runtime_error("send");
        sync_with(bytes);
        sent += bytes;
    }
    void close() {
        if (port >= 0)
            sync_with(port);
    }
    ~Connection() { close(); }
};
NOINLINE int talk(int count) {
    static Job idle = {0, 7};
    Connection connection;
    connection.port = in_other_unit(&idle) + count;
    connection.send(count);
    connection.send(6);
    return 0;
}

NOINLINE void run(int count) {
    Job a = {count, 0}, b = {count, 0}, c = {count, 0}, d = {count, 0}, e = {count, 0}, f = {count, 0};
    a.urgent = 7;
    sink = by_size(&a);
    b.urgent = 7;
    sink = b.in_class();
    c.urgent = 7;
    sink = in_other_unit(&c);
    d.low = 1, d.high = 7;
    sink = by_bits(&d);
    std::memcpy(d.name, "seven", 6);
    sink = by_initial(&d);
    e.urgent = 7;
    Job first = {count, 0};
    first.next = &e;
    sink = by_next(&first);
    f.urgent = 7;
    overwrite(&f);
    from_caller();
    f.urgent = 7;
    sink = reads_all(&f);

    Job *job = static_cast<Job *>(std::malloc(sizeof(Job)));
    job->size = count, job->urgent = 7;
    sink = on_heap(job);
    std::free(job);

    only_written = 7;
    last_job = reinterpret_cast<Job *>(8);
    mark();
    {
        Guard guard;
        guarded();
    }
    for (int turn = 0; turn < count; turn++) {
        turns++;
        in_loop();
    }
    for (int turn = 0; turn < count; turn++) {
        before_store();
        later = 7;
    }
}

int main() {
    reload(sink + 2);
    sink = 1;
    run(sink);
    Message message;
    send_listed(sink), send_assigned(&message, sink), send_prepared(), send_cleared(), send_default();
    send_copy(), send_temporary(sink), send_bound(sink), send_placed(sink);
    sink = 1;
    send_chained(sink);
    sink = 1;
    sink = talk(sink);
    feed(sink + 3), receive(sink + 2), send_ignored(sink);
    send_locked(&bus, sink);
    int (*volatile query)(const Job *) = urgency;
    return !query;
}
