/* Watched objects that lie in an array, move, or are shared. */
#include <stdlib.h>
#include <sys/mman.h>

struct pump { int duty; };

void start_in_row(struct pump *pump) { pump->duty = 1; }
void stop_in_row(struct pump *row, int index) { row[index].duty = 0; }
void start_moving(struct pump *pump) { pump->duty = 1; }
void stop_moving(struct pump *pump) { pump->duty = 0; }
void start_shared(struct pump *pump) { pump->duty = 1; }

int main(void) {
    struct pump row[2] = {0}, first = {0}, second;
    start_in_row(&row[0]), start_in_row(&row[1]);
    stop_in_row(row, 1);
    row[1].duty = 99;
    row[0].duty = 95;
    stop_in_row(row, 0);

    start_moving(&first);
    second = first;
    second.duty = 95;
    stop_moving(&second);

    start_shared(mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
    _Exit(0);
}
