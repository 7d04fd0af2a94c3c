/* Registers core.bin and forwards its calls to the vsbin Python package.
 *
 * Editors load plugins on a core that has no Python, so Python's functions are looked up
 * when Interpolate is called, and nothing is linked. */

#define _GNU_SOURCE
#include <VapourSynth4.h>

#ifdef _WIN32
#include <windows.h>
#define python_symbol(name) GetProcAddress(GetModuleHandleW(L"python3.dll"), name)
#else
#include <dlfcn.h>
#define python_symbol(name) dlsym(RTLD_DEFAULT, name)
#endif

/* Held only during one call: a function kept longer would keep its script's core alive. */
static _Thread_local VSFunction *handed_over;

static void VS_CC receive(const VSMap *in, VSMap *out, void *data, VSCore *core, const VSAPI *api) {
    api->freeFunction(handed_over);
    handed_over = api->mapGetFunction(in, "func", 0, NULL);
}

/* Asks the package to pass its entry point to receive(). Returns an error message, or NULL. */
static const char *ask_python(void) {
    /* All are in Python's stable ABI. */
    int (*is_running)(void) = (int (*)(void))python_symbol("Py_IsInitialized");
    int (*take_lock)(void) = (int (*)(void))python_symbol("PyGILState_Ensure");
    void (*release_lock)(int) = (void (*)(int))python_symbol("PyGILState_Release");
    void *(*import)(const char *) = (void *(*)(const char *))python_symbol("PyImport_ImportModule");
    void *(*call)(void *, const char *, const char *, ...) =
        (void *(*)(void *, const char *, const char *, ...))python_symbol("PyObject_CallMethod");
    void (*drop)(void *) = (void (*)(void *))python_symbol("Py_DecRef");
    void (*print_error)(void *) = (void (*)(void *))python_symbol("PyErr_WriteUnraisable");
    if (!is_running || !is_running())
        return "Interpolate: it can be called only from a Python script";

    int lock = take_lock();
    void *module = import("vsbin.filter.plugin");
    void *result = module ? call(module, "hand_over", NULL) : NULL;
    if (!result)
        print_error(NULL);
    drop(result);
    drop(module);
    release_lock(lock);
    return handed_over ? NULL : "Interpolate: the vsbin package failed to load (see stderr); reinstall it";
}

static void VS_CC interpolate(const VSMap *in, VSMap *out, void *data, VSCore *core, const VSAPI *api) {
    const char *failure = ask_python();
    if (failure) {
        api->mapSetError(out, failure);
        return;
    }
    VSFunction *entry = handed_over;
    handed_over = NULL;

    VSMap *answer = api->createMap();
    api->callFunction(entry, in, answer);
    api->freeFunction(entry);
    if (api->mapGetError(answer))
        api->mapSetError(out, api->mapGetError(answer));
    else if (api->mapGetType(answer, "val") == ptData)
        api->mapSetError(out, api->mapGetData(answer, "val", 0, NULL));
    else
        api->mapConsumeNode(out, "clip", api->mapGetNode(answer, "val", 0, NULL), maReplace);
    api->freeMap(answer);
}

/* Makes a frame by calling a Python function until it has one: see filter/coroutines.py. The standard filters would need
 * new nodes for each round of requests, and would turn our one-line errors into tracebacks. */
static const VSFrame *VS_CC resume(int n, int reason, void *function, void **frame_data, VSFrameContext *context,
                                   VSCore *core, const VSAPI *api) {
    /* Each answer is kept until the next call, since it lists the frames that were requested. */
    VSMap *given = api->createMap(), *answer = *frame_data ? *frame_data : api->createMap();
    api->mapSetInt(given, "n", n, maReplace);
    api->mapSetInt(given, "request", (intptr_t)context, maReplace);
    api->mapSetInt(given, "reason", reason, maReplace);
    for (int i = 0; reason == arAllFramesReady && i < api->mapNumElements(answer, "clips"); i++) {
        VSNode *clip = api->mapGetNode(answer, "clips", i, NULL);
        int number = api->mapGetIntSaturated(answer, "numbers", i, NULL);
        api->mapConsumeFrame(given, "frames", api->getFrameFilter(number, clip, context), maAppend);
        api->releaseFrameEarly(clip, number, context);
        api->freeNode(clip);
    }
    api->clearMap(answer);
    api->callFunction(function, given, answer);
    api->freeMap(given);

    int is_absent, requests = api->mapGetError(answer) ? 0 : api->mapNumElements(answer, "clips");
    for (int i = 0; i < requests; i++) {
        VSNode *clip = api->mapGetNode(answer, "clips", i, NULL);
        api->requestFrameFilter(api->mapGetIntSaturated(answer, "numbers", i, NULL), clip, context);
        api->freeNode(clip);
    }
    *frame_data = requests > 0 ? answer : NULL;
    if (requests > 0)
        return NULL;
    const char *error = api->mapGetError(answer);
    if (error || (error = api->mapGetData(answer, "error", 0, &is_absent)))
        api->setFilterError(error, context);
    const VSFrame *frame = error ? NULL : api->mapGetFrame(answer, "frame", 0, &is_absent);
    api->freeMap(answer);
    return frame;
}

static void VS_CC free_function(void *function, VSCore *core, const VSAPI *api) { api->freeFunction(function); }

static void VS_CC coroutines(const VSMap *in, VSMap *out, void *data, VSCore *core, const VSAPI *api) {
    VSNode *like = api->mapGetNode(in, "like", 0, NULL);
    api->createVideoFilter(out, "Interpolate", api->getVideoInfo(like), resume, free_function, fmParallel, NULL, 0,
                           api->mapGetFunction(in, "resume", 0, NULL), core);
    api->freeNode(like);
}

VS_EXTERNAL_API(void) VapourSynthPluginInit2(VSPlugin *plugin, const VSPLUGINAPI *api) {
    api->configPlugin("org.vsbin.bin", "bin", "Blurry video frame interpolation", VS_MAKE_VERSION(0, 3),
                      VAPOURSYNTH_API_VERSION, 0, plugin);
    /* Python's binding truncates a float given for an int without a word, so numbers are declared as floats. */
    api->registerFunction("Interpolate",
                          "clip:vnode;model:data:opt;shutter:float:opt;deblur:float:opt;factor:float:opt;"
                          "fpsnum:float:opt;fpsden:float:opt;scene_threshold:float:opt;"
                          "backend:data:opt;device:int:opt;precision:data:opt;dedup:float:opt;"
                          "times:float[]:opt:empty;replace:float[]:opt:empty;output_shutter:float:opt;",
                          "clip:vnode;", interpolate, NULL, plugin);
    api->registerFunction("InternalHandOver", "func:func;", "", receive, NULL, plugin);
    api->registerFunction("InternalCoroutines", "like:vnode;resume:func;", "clip:vnode;", coroutines, NULL, plugin);
}
