// Keeps more children alive at once than its tracer may have open files.

#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

void work(void) {}

int main(void) {
    int ends[2];
    char byte;
    if (pipe(ends))
        return 1;
    for (int child = 0; child < 400; child++) {
        if (fork() == 0) {
            close(ends[1]);
            if (read(ends[0], &byte, 1) == 0)
                work();
            return 0;
        }
    }
    close(ends[1]);
    int status, well = 0;
    while (wait(&status) > 0)
        well += status == 0;
    printf("%d children ended well\n", well);
}
