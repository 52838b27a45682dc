// Parent and children work on objects at the same addresses.

#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

struct file {
    int unused;
} shared, leaked, stray, kept, handed;

void open_file(struct file *file) {}
void write_file(struct file *file) {}
void close_file(struct file *file) {}

// In the parent it returns once the child has ended.
int is_child(struct file *file) {
    if (fork() == 0)
        return 1;
    wait(NULL);
    return 0;
}

int main(void) {
    open_file(&shared);
    open_file(&leaked);
    open_file(&kept);
    if (is_child(&handed)) {
        close_file(&shared);
        close_file(&leaked);
        write_file(&kept);
        open_file(&stray);
        close_file(&handed);
        _exit(0);
    }
    close_file(&shared);
    close_file(&kept);
    close_file(&stray);

    if (is_child(NULL)) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        abort();
    }
}
