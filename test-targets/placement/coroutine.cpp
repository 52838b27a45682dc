#include <coroutine>

struct Task {
    struct promise_type {
        Task get_return_object() { return {}; }
        std::suspend_never initial_suspend() { return {}; }
        std::suspend_never final_suspend() noexcept { return {}; }
        void return_void() {}
        void unhandled_exception() {}
    };
};

volatile int steps;

Task work(int n) {
    steps = n;
    co_await std::suspend_always{};
    steps = 0;
}

int main() { work(1); }
