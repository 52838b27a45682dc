/* Two jobs, of which the second is slow, with a log line written while each is at work. */
#include <stdio.h>
#include <unistd.h>

static void submit(int job) { printf("job %d\n", job); }
static void note(int level) { printf("level %d\n", level); }

static void work(int job) {
    note(job);
    if (job == 2)
        usleep(100000);
}

int main(void) {
    for (int job = 1; job <= 2; job++) {
        submit(job);
        work(job);
    }
    return 0;
}
