/* bcryptprimitives.dll, for scripts/check_wine. Windows 10 has it and Wine 8 does not, and safetensors imports it. */

__declspec(dllimport) unsigned char SystemFunction036(void *bytes, unsigned long count); /* RtlGenRandom */

__declspec(dllexport) int ProcessPrng(void *bytes, unsigned long long count) { return SystemFunction036(bytes, count); }

int DllMainCRTStartup(void *module, unsigned long reason, void *reserved) { return 1; }
