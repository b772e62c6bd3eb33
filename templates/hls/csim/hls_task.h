// hls::task and dataflow processes for C simulation. Never on the synthesis include path.
#ifndef COSMOTRON_CSIM_HLS_TASK_H
#define COSMOTRON_CSIM_HLS_TASK_H

#include "hls_stream.h"

#define COSMOTRON_CSIM
#define COSMOTRON_PROCESS(function, ...) ::cosmotron::csim::start(false, function, __VA_ARGS__)
#define COSMOTRON_SIMULATE(stack_bytes) ::cosmotron::csim::simulate(stack_bytes)
#define COSMOTRON_CYCLE(depth) const ::cosmotron::csim::Cycle this_cycle(__LINE__, depth)
#define COSMOTRON_PROGRESS() (::cosmotron::csim::moved = true)
#define COSMOTRON_EXPECT(condition, name, fault) \
  ((condition) ? (void)0 : ::cosmotron::csim::fail(name, fault))

#define hls_thread_local static

// The top function runs once and has a statement for each stream: optimizing it takes minutes.
#ifdef __clang__
#define COSMOTRON_WIRING __attribute__((optnone))
#else
#define COSMOTRON_WIRING __attribute__((optimize("O0")))
#endif

namespace cosmotron {
namespace csim {

// Keeps the function's parameter types from being deduced from the arguments too.
template <class T>
struct Exactly {
  using type = T;
};

// Streams are held by reference, and scalars and ports by value.
template <class T>
struct Argument {
  T value;
};

template <class Call>
struct BodyOf : Body {
  Call call;
  explicit BodyOf(Call call) : call(call) {}
  void run() override { call(); }
};

template <class... Parameters>
void spawn_call(bool is_task, void (*function)(Parameters...), Argument<Parameters>... arguments) {
  const auto call = [=] { function(arguments.value...); };
  spawn(new BodyOf<decltype(call)>(call), is_task);
}

template <class... Parameters>
void start(bool is_task, void (*function)(Parameters...),
           typename Exactly<Parameters>::type... arguments) {
  spawn_call(is_task, function, Argument<Parameters>{arguments}...);
}

}  // namespace csim
}  // namespace cosmotron

namespace hls {

class task {
 public:
  template <class... Parameters>
  task(void (*function)(Parameters...),
       typename cosmotron::csim::Exactly<Parameters>::type... arguments) noexcept {
    cosmotron::csim::start<Parameters...>(true, function, arguments...);
  }
};

}  // namespace hls

#endif
