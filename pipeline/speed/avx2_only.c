/* Makes a process and its children take this processor for one with AVX2 alone, so that a recent
 * machine can time the code that an older one would run. docs/speed.md has the commands.
 *
 * ONNX Runtime has no setting for that. Linux can make the CPUID instruction fault, and the
 * handler then answers without AVX-512, VNNI, bfloat16 and AMX. */
#define _GNU_SOURCE
#include <asm/prctl.h>
#include <cpuid.h>
#include <signal.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

static long allow_cpuid(int allowed) { return syscall(SYS_arch_prctl, ARCH_SET_CPUID, allowed); }

static void answer_cpuid(int number, siginfo_t *fault, void *context) {
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    const unsigned char *code = (const unsigned char *)registers[REG_RIP];
    if (fault->si_code != SI_KERNEL || code[0] != 0x0f || code[1] != 0xa2) {
        signal(number, SIG_DFL); /* A real crash, which now takes its course. */
        return;
    }
    unsigned leaf = registers[REG_RAX], subleaf = registers[REG_RCX], a, b, c, d;
    allow_cpuid(1);
    __cpuid_count(leaf, subleaf, a, b, c, d);
    allow_cpuid(0);
    if (leaf == 7 && subleaf == 0) {
        b &= ~0xdc230000u; /* AVX-512 F, DQ, IFMA, PF, ER, CD, BW and VL */
        c &= ~0x00005942u; /* AVX-512 VBMI, VBMI2, VNNI, BITALG and VPOPCNTDQ; GFNI */
        d &= ~0x03c0010cu; /* AMX, and the rest of AVX-512 */
    } else if (leaf == 7 && subleaf == 1) {
        a &= ~0x00000030u; /* AVX-VNNI and AVX-512 BF16 */
        d = 0;             /* AVX10 and the later kinds of VNNI */
    }
    registers[REG_RAX] = a;
    registers[REG_RBX] = b;
    registers[REG_RCX] = c;
    registers[REG_RDX] = d;
    registers[REG_RIP] += 2;
}

__attribute__((constructor)) static void start(void) {
    struct sigaction action = {.sa_sigaction = answer_cpuid, .sa_flags = SA_SIGINFO};
    sigaction(SIGSEGV, &action, NULL);
    if (allow_cpuid(0)) {
        fputs("avx2_only needs the flag cpuid_fault in /proc/cpuinfo. Run without it.\n", stderr);
        _exit(1);
    }
}
