/* Named threads that block all signals, a forked child, and an exec of the same program. */
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

_Thread_local int served;

void serve(int requests) { served += requests; }

void *work(void *name) {
    sigset_t signals;
    sigfillset(&signals);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    pthread_setname_np(pthread_self(), name);
    for (int n = 0; n < 10; n++)
        serve(2);
    pthread_sigmask(SIG_BLOCK, NULL, &signals);
    return sigismember(&signals, SIGTRAP) ? NULL : name;
}

pid_t split(void) { return fork(); }

int main(int argc, char **argv) {
    serve(1);
    if (argc > 1)
        return 0;
    pthread_t threads[100];
    for (int n = 0; n < 100; n++)
        pthread_create(&threads[n], NULL, work, n % 4 ? "reader" : "writer");
    for (int n = 0; n < 100; n++) {
        void *unblocked;
        pthread_join(threads[n], &unblocked);
        if (unblocked)
            puts("SIGTRAP was unblocked");
    }
    if (split() == 0) {
        serve(1);
        _exit(3);
    }
    int status;
    wait(&status);
    printf("child %d, shell %d\n", WEXITSTATUS(status), WEXITSTATUS(system("exit 4")));
    fflush(stdout);
    execl(argv[0], argv[0], "again", NULL);
}
