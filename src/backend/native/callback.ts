// How an addon calls the runtime: through the function that `run` is given.

export const NO_CALLBACK = '#define KEEP_CALLBACK';

/** Kernels are not given the host, and each of Node's threads may be running a model. Hence the thread's own variables. */
export const CALLBACK = `__attribute__((visibility("hidden"))) double call_runtime(int32_t, int32_t, int32_t, int32_t);

#if UNIT == 0
int napi_open_handle_scope(Env, void **scope);
int napi_close_handle_scope(Env, void *scope);
int napi_call_function(Env, Value self, Value function, size_t count, const Value *args, Value *);
int napi_get_value_double(Env, Value, double *);

static _Thread_local Env caller;
static _Thread_local Value callback;

#define KEEP_CALLBACK caller = env, napi_get_cb_info(env, call, &(size_t){1}, &callback, NULL, NULL);

double call_runtime(int32_t index, int32_t first, int32_t second, int32_t third) {
  const int32_t words[] = {index, first, second, third};
  Value args[4], result;
  double answer = __builtin_nan("");
  void *scope;
  if (napi_open_handle_scope(caller, &scope)) return answer;
  for (int i = 0; i < 4; i++) napi_create_int32(caller, words[i], &args[i]);
  if (!napi_call_function(caller, callback, callback, 4, args, &result)) napi_get_value_double(caller, result, &answer);
  napi_close_handle_scope(caller, scope);
  return answer;
}
#endif`;
