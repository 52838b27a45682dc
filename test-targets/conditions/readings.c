// Values that a condition can read in two ways.

#include <stddef.h>
#include <stdint.h>

char ring[8], *head = ring + 2, *tail = ring, *nobody;
char first_name[8] = "ada", *same_name = first_name;
const char *other_name = "ada", *another = "bob";
struct packet {
    int size;
    char data[4];
} packet = {4, {0, 1, 2, 3}}, other_packet = {5, {0, 1, 2, 3}};
uint32_t now = 1000, fed = 4294967290u, soon = 1050;
uint8_t low = 3, high = 200;
size_t not_found = -1;
int balance = -5;
float gain = 16777216.0f;
long double barely = 1.0L + 0x1p-60L, tiny = 1e-400L, tenth = 0.1L, half = 0.5L;
enum { MISSING = -1 } missing;

__attribute__((noinline)) void forward(void) {
    packet.data[2] = 99;
    first_name[0] = 'A';
    now++;
}

int main(void) { forward(); }
