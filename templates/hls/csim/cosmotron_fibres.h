// Cooperative fibres for C simulation. One runs at a time, until it waits, so a run is repeatable
// and a deadlock is simply the moment at which none is ready. Never on the synthesis include path.
#ifndef COSMOTRON_FIBRES_H
#define COSMOTRON_FIBRES_H

#if defined(__APPLE__) && !defined(_XOPEN_SOURCE)
#define _XOPEN_SOURCE 700
#define _DARWIN_C_SOURCE
#endif

#include <setjmp.h>
#include <sys/mman.h>
#include <ucontext.h>

#include <cstdio>
#include <cstdlib>
#include <deque>
#include <functional>

namespace cosmotron {
namespace csim {

// swapcontext makes a system call at every switch, so it only starts a fibre; after that we jump.
#ifdef __linux__
// The plain _longjmp: the one that _FORTIFY_SOURCE substitutes refuses to change stacks.
extern "C" [[noreturn]] void cosmotron_jump(jmp_buf, int) __asm__("_longjmp");
#else
[[noreturn]] inline void cosmotron_jump(jmp_buf to, int value) { _longjmp(to, value); }
#endif

struct Fibre {
  std::function<void()> body;
  void* stack = nullptr;  // set once it has started
  bool ended = false;
  jmp_buf resume_point;
};

class Scheduler {
 public:
  static Scheduler& get() {
    static Scheduler only;
    return only;
  }

  Fibre* current = nullptr;

  void spawn(std::function<void()> body) { wake(new Fibre{std::move(body), nullptr, false, {}}); }

  void wake(Fibre* fibre) { ready.push_back(fibre); }

  // Leaves the current fibre until it is woken.
  void suspend() {
    if (!_setjmp(current->resume_point)) cosmotron_jump(home, 1);
  }

  void run_until_all_wait(size_t stack_bytes) {
    while (!ready.empty()) {
      current = ready.front();
      ready.pop_front();
      enter(stack_bytes);
      if (current->ended) {
        spare_stacks.push_back(current->stack);
        delete current;
      }
    }
    current = nullptr;
  }

 private:
  static constexpr size_t GUARD_BYTES = 1 << 16;

  std::deque<Fibre*> ready;
  std::deque<void*> spare_stacks;
  jmp_buf home;

  void enter(size_t stack_bytes) {
    if (_setjmp(home)) return;
    if (current->stack) cosmotron_jump(current->resume_point, 1);
    if (spare_stacks.empty()) spare_stacks.push_back(new_stack(stack_bytes));
    current->stack = spare_stacks.back();
    spare_stacks.pop_back();
    ucontext_t context;
    getcontext(&context);
    context.uc_stack.ss_sp = current->stack;
    context.uc_stack.ss_size = stack_bytes;
    context.uc_link = nullptr;
    makecontext(&context, run_current, 0);
    setcontext(&context);
  }

  static void run_current() {
    get().current->body();
    get().current->ended = true;
    get().suspend();
  }

  static void* new_stack(size_t bytes) {
    void* base = mmap(nullptr, GUARD_BYTES + bytes, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANON | MAP_NORESERVE, -1, 0);
    if (base == MAP_FAILED) {
      std::perror("cannot allocate a stack for a process");
      std::exit(EXIT_FAILURE);
    }
    mprotect(base, GUARD_BYTES, PROT_NONE);
    return static_cast<char*>(base) + GUARD_BYTES;
  }
};

}  // namespace csim
}  // namespace cosmotron

#endif
