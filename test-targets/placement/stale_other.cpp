// A function of stale.cpp that its caller sees only with link-time optimisation.
struct Job {
    int size, urgent;
    unsigned low : 4, high : 4;
    char name[8];
    Job *next;
};

__attribute__((noinline)) int in_other_unit(Job *job) { return job->size * 5; }

volatile int last_port;
void sync_with(int port) { last_port = port; }
