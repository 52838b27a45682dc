/* Statics that thread mode and a handler write, under a kernel that has only a name for its task. */
#include "board.h"

#define OWN __attribute__((noipa))

volatile struct { int duty, turns; } motor = {50, 0};
volatile int guarded;
volatile uint64_t stamp;
volatile uint8_t ticks, neighbour;

#if defined FREERTOS
struct { void *top; char pcTaskName[16]; } task = {0, "pump control"}, *volatile pxCurrentTCB = &task;
volatile long xSchedulerRunning;
#define START() (xSchedulerRunning = (long)pxCurrentTCB)
#elif defined ZEPHYR
struct k_thread { long base[3]; char name[32]; } task = {{0}, "pump control"};
struct { struct { int nested; struct k_thread *volatile current; } cpus[1]; } _kernel;
#define START() (_kernel.cpus[0].current = &task)
#else
struct { long id; char *tx_thread_name; } task = {1, "pump control"}, *volatile _tx_thread_current_ptr;
#define START() (_tx_thread_current_ptr = &task)
#endif

OWN void set_duty(int duty) { motor.duty = duty > 80 ? 80 : duty; }

OWN void boost(void) {
    motor.duty = 95;
    motor.duty = 80;
}

OWN void critical(void) { neighbour++; }

void SysTick_Handler(void) {
    if (ticks < 3) ticks++;
    /* A core that halts late is still in the handler. */
    __asm__ volatile("nop; nop; nop");
}

int main(void) {
    set_duty(10);
    START();
    for (int i = 0; i < 4; i++) set_duty(i * 30), motor.turns++;
    boost();
    stamp = 0x100000002;
    __asm__ volatile("cpsid i");
    critical();
    __asm__ volatile("str %0, [%1]; cpsie i" : : "l"(1), "l"(&guarded));
    board_start_timer(200);
    while (ticks < 3) board_sleep();
    return 0;
}
