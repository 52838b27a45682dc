// Stores that an optimiser removes or moves past a node. In the source, every contract of stale.req.toml holds.
#include <cstdlib>
#include <cstring>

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
    sink = 1;
    run(sink);
    int (*volatile query)(const Job *) = urgency;
    return !query;
}
