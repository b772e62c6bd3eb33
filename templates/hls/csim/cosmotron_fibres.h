// Cooperative fibres for C simulation. Never on the synthesis include path.
#ifndef COSMOTRON_FIBRES_H
#define COSMOTRON_FIBRES_H

#include <setjmp.h>
#include <sys/mman.h>
#include <ucontext.h>

#include <cstdio>
#include <cstdlib>

namespace cosmotron {
namespace csim {

// swapcontext makes a system call at every switch, so it only starts a fibre; after that we jump.
#ifdef __linux__
// The plain _longjmp: the one that _FORTIFY_SOURCE substitutes refuses to change stacks.
extern "C" [[noreturn]] void cosmotron_jump(jmp_buf, int) __asm__("_longjmp");
#else
[[noreturn]] inline void cosmotron_jump(jmp_buf to, int value) { _longjmp(to, value); }
#endif

// A function on a stack of its own, which it never leaves by returning.
class Fibre {
 public:
  ~Fibre() {
    if (base) munmap(base, mapped);
  }

  // Runs it until it suspends. The first call starts `entry` on a new stack.
  void resume(void (*entry)(), size_t stack_bytes) {
    if (_setjmp(caller)) return;
    if (base) cosmotron_jump(resume_point, 1);
    mapped = GUARD_BYTES + stack_bytes;
    base = mmap(nullptr, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON | MAP_NORESERVE,
                -1, 0);
    if (base == MAP_FAILED) {
      std::perror("cannot allocate a stack for a process");
      std::exit(EXIT_FAILURE);
    }
    mprotect(base, GUARD_BYTES, PROT_NONE);
    ucontext_t context;
    getcontext(&context);
    context.uc_stack.ss_sp = static_cast<char*>(base) + GUARD_BYTES;
    context.uc_stack.ss_size = stack_bytes;
    context.uc_link = nullptr;
    makecontext(&context, entry, 0);
    setcontext(&context);
  }

  void suspend() {
    if (!_setjmp(resume_point)) cosmotron_jump(caller, 1);
  }

 private:
  static constexpr size_t GUARD_BYTES = 1 << 16;

  void* base = nullptr;
  size_t mapped = 0;
  jmp_buf caller, resume_point;
};

}  // namespace csim
}  // namespace cosmotron

#endif
