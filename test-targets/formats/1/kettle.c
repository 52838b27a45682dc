/* The program that the files of format version 1 speak of. */
#include <setjmp.h>

struct kettle { int litres, celsius; };
static jmp_buf tripped;

int level(struct kettle *kettle) { return kettle->litres; }
int is_plugged_in(void) { return 0; }
int read_sensor(int *celsius) { return *celsius = -1; }
void ring(int times) { (void)times; }
void pour(struct kettle *kettle) { kettle->litres = 0; }

void fill(struct kettle *kettle, int litres) {
    kettle->litres += litres;
}

void boil(struct kettle *kettle) {
    if (kettle->litres == 0)
        longjmp(tripped, 1);
    read_sensor(&kettle->celsius);
    ring(1);
    ring(1);
}

int main(void) {
    static struct kettle kettle;
    while (!is_plugged_in()) {}
    fill(&kettle, 1);
    fill(&kettle, 2);
    boil(&kettle);
    pour(&kettle);
    if (!setjmp(tripped))
        boil(&kettle);
}
