// Executions that never reach the end of their function.
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <initializer_list>
#include <pthread.h>
#include <semaphore.h>
#include <sys/wait.h>
#include <unistd.h>

// More than a node needs to get a pad.
const int ROUNDS = 40;
sem_t inside;
int held, *volatile nowhere;

void crash(bool now) { if (now) *nowhere = 1; }
void give_up(bool now) { if (now) abort(); }
void quit(bool now) { if (now) _exit(0); }
void replace(bool now) { if (now) execlp("true", "true", nullptr); }
void be_killed(bool now) { if (now) raise(SIGSTOP); }
void wait_for_ever(bool now) { if (now) { sem_post(&inside); for (;;) pause(); } }

void in_child(void (*work)(bool)) {
    for (int i = 0; i < ROUNDS; i++)
        work(false);
    pid_t child = fork();
    if (!child)
        work(true), _exit(9);
    int status;
    if (waitpid(child, &status, WUNTRACED) && WIFSTOPPED(status))
        kill(child, SIGKILL), waitpid(child, &status, 0);
}

// The child inherits this execution, and the parent answers for it.
void spawn() {
    if (!fork())
        _exit(0);
    wait(nullptr);
}

struct Guard {
    Guard() { held++; }
    ~Guard() { held--; }
};

void careless(int how) {
    held++;
    if (how == 1)
        pthread_exit(nullptr);
    wait_for_ever(how == 2);
    held--;
}

void careful(int how) {
    Guard guard;
    if (how == 1)
        pthread_exit(nullptr);
    if (how == 2)
        for (sem_post(&inside);;)
            pause();
}

// What tidies up further out must not hide what the function left behind.
struct Sweeper {
    ~Sweeper() { held = 0; }
};

template <void (*work)(int), int how> void *worker(void *) {
    Sweeper sweeper;
    work(how);
    return nullptr;
}

template <void (*work)(int)> void end_threads() {
    for (int i = 0; i < ROUNDS; i++)
        work(0);
    pthread_t thread;
    pthread_create(&thread, nullptr, worker<work, 1>, nullptr);
    pthread_join(thread, nullptr);
    pthread_create(&thread, nullptr, worker<work, 2>, nullptr);
    sem_wait(&inside);
    pthread_cancel(thread);
    pthread_join(thread, nullptr);
}

void stand_by(bool now) { wait_for_ever(now); }
void finish(bool now) { if (now) exit(0); }

int main() {
    sem_init(&inside, 0, 0);
    for (auto work : {crash, give_up, quit, replace, be_killed})
        in_child(work);
    for (int i = 0; i < ROUNDS; i++)
        spawn(), stand_by(false), finish(false);
    end_threads<careless>();
    end_threads<careful>();
    pthread_t bystander;
    pthread_create(&bystander, nullptr, [](void *) -> void * { return stand_by(true), nullptr; }, nullptr);
    sem_wait(&inside);
    puts("done");
    finish(true);
}
