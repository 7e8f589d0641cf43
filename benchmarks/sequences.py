"""For `benchmarks.instructions`: what random bytes do not reach. These branch, use the stack, or have rare encodings.

Each line is one case, and `<a,b>` stands for a case with each choice. A case vouches for all its instructions.
"""

import itertools
import re

X86_CONDITION = "<o,no,b,ae,e,ne,be,a,s,ns,p,np,l,ge,le,g>"
X87 = "fildl 192(%r8); fildll 200(%r8)"
X87_OUT = "fstpt 208(%r8); fstpt 224(%r8)"
X86 = f"""
    j{X86_CONDITION} 1f; notq %rax; 1:
    <jmp,jrcxz> 1f; notq %rax; 1:
    leaq 1f(%rip), %rax; <jmpq,notrack jmpq> *%rax; notq %rbx; 1: movl $0, %eax
    callq 1f; jmp 2f; 1: notq %rax; retq; 2:
    pushq %rax; pushq $-5; popq %rbx; popq %rcx
    pushq %rbp; movq %rsp, %rbp; pushq %rax; leave
    pushfq; popq %rax; andl $0x8c1, %eax; pushq %rax; popfq
    lea<q 5(%rax|%rbx|4)| %rcx,l -5(%rax|%rbx|8)| %ecx,w 5(%rax)| %cx>; nop
    <cbtw,cwtl,cltq,cwtd,cltd,cqto,clc,stc,cmc,cld,nop,pause,mfence,lfence,sfence,endbr64,vzeroupper,wait,sahf,emms>
    cmpq %rax, %rbx; lahf
    prefetch<t0,t1,t2,nta,w> 192(%r8)
    <data16,rex64> leaq 8(%rax), %rdi
    cmp<eq,lt,le,unord,neq,nlt,nle,ord><ps,pd,ss,sd> %xmm1, %xmm0
    <tzcnt,lzcnt,popcnt>w %ax, %bx; cmpl %eax, %eax
    movabsq $0x123456789abcdef, %rax
    movl $0, %edx; andl $127, %eax; orl $2, %ecx; <div,idiv><b %cl,w %cx,l %ecx,q %rcx>; cmpl %eax, %eax
    cqto; orq $2, %rcx; andq $-2, %rcx; idivq %rcx; cmpl %eax, %eax
    orl $256, %eax; <bsf,bsr,rep bsf>l %eax, %ebx; cmpl %eax, %eax
    lock <xaddq %rax,addl %eax,cmpxchgq %rbx>, 192(%r8)
    movl 192(%r8), %eax; lock cmpxchgl %ebx, 192(%r8); movl %eax, %eax
    lock cmpxchgl %ebx, 192(%r8); movl %eax, %eax
    lock cmpxchg<8,16>b 192(%r8)
    <shld,shrd>w $5, %ax, %bx; cmpl %eax, %eax
    leaq 192(%r8), %rdi; leaq 64(%r8), %rsi; movl $5, %ecx; rep <movs,stos><b,w,l,q>; subq %r8, %rdi; subq %r8, %rsi
    leaq 192(%r8), %rdi; leaq 64(%r8), %rsi; movl $5, %ecx; <rep,repne> <cmpsb,scasb>; subq %r8, %rdi; subq %r8, %rsi
    {X87}; f<add,sub,subr,mul,div,divr> %st(1), %st; {X87_OUT}
    {X87}; f<add,sub,subr,mul,div,divr>p %st, %st(1); fstpt 208(%r8)
    {X87}; f<add,sub,subr,mul,div,divr><s,l> 64(%r8); fstpl 64(%r8); fstpl 80(%r8)
    {X87}; fi<add,sub,subr,mul,div,divr><s,l> 64(%r8); {X87_OUT}
    {X87}; <fchs,fabs,fxch %st(1),fabs; fsqrt,fdiv %st(1); frndint>; {X87_OUT}
    {X87}; fcmov<b,be,e,u,nb,nbe,ne,nu> %st(1), %st; {X87_OUT}
    {X87}; f<u,>comi %st(1), %st; {X87_OUT}; setb %al; sete %bl; setp %cl; cmpl %eax, %eax
    fldl 64(%r8); fldl 72(%r8); f<u,>compi %st(1), %st; fstp %st(0); setb %al; sete %bl; setp %cl; cmpl %eax, %eax
    <fldz,fld1,filds 64(%r8)>; fld %st(0); fstpt 208(%r8); fldt 208(%r8); {X87_OUT}
    fld<s,l> 64(%r8); fst<s,l> 80(%r8); fstp<s,l> 96(%r8)
    fldl 64(%r8); fist<p,tp><s,l,ll> 192(%r8)
    fldl 64(%r8); fist<s,l> 192(%r8); fstp %st(0)
    fnstcw 192(%r8); movw $0xf7f, 194(%r8); fldcw 194(%r8); fldl 64(%r8); fistpll 200(%r8); fldcw 192(%r8)
"""

S390X_CONDITION = "<o,h,nle,l,nhe,lh,ne,e,nlh,he,nl,le,nh,no>"
S390X_COMPARISON = "<h,l,e,lh,he,le,ne,nh,nl,nlh,nhe,nle>"
S390X_SKIPPED = "1f; lghi %r3, 7; 1:"
S390X = f"""
    <j,jg>{S390X_CONDITION} {S390X_SKIPPED}
    <j,jg,brc 6|,brcl 6|,brct %r1|,brctg %r1|,brcth %r1|> {S390X_SKIPPED}
    brx<le,h,lg,hg> %r1, %r2, {S390X_SKIPPED}
    b{S390X_CONDITION}r %r14; lghi %r3, 7
    c<,l><,g>rj{S390X_COMPARISON} %r1, %r2, {S390X_SKIPPED}
    c<,l><,g>ij{S390X_COMPARISON} %r1, 32, {S390X_SKIPPED}
    c<,l><,g>rb{S390X_COMPARISON} %r1, %r2, 0(%r14); lghi %r3, 7
    c<,l><,g>ib{S390X_COMPARISON} %r1, 32, 0(%r14); lghi %r3, 7
    <loc,locg,stoc,stocg>{S390X_CONDITION} %r1, 192(%r8)
    loc<r,gr>{S390X_CONDITION} %r1, %r2
    loc<hi,ghi,hhi>{S390X_CONDITION} %r1, -5
    <bras,brasl> %r1, 1f; j 2f; 1: lghi %r3, 7; br %r1; 2: lghi %r1, 0
    larl %r1, 1f; basr %r7, %r1; j 2f; 1: lghi %r3, 7; br %r7; 2: lghi %r1, 0
    <bcr 14| %r0,bcr 15| %r0,bcr 0| %r0,bc 0| 0,nopr %r0,nop 0,pfd 1| 192(%r8),b 0(%r14)>
    <lm,lmy,lmg,lmh,stm,stmy,stmg,stmh> %r1, %r4, 192(%r8)
    <vlm,vstm> %v1, %v3, 192(%r8)
    ear %r2, %a1; sar %a1, %r1; ear %r3, %a1; sar %a1, %r2; lghi %r2, 0
    llilf %r1, 0x20000000; spm %r1; ipm %r2
    <lgfi,llihf,llilf,iihf,iilf,nihf,nilf,oihf,oilf,xihf,xilf,afi,agfi,alfi,algfi,slfi,slgfi> %r1, 305419896
    <cfi,cgfi,clfi,clgfi,msfi,msgfi,aih,cih,clih> %r1, 305419896
    lghi %r0, 0; oill %r2, 2; nill %r2, 65534; <dlr,dlgr,dsgr,dsgfr> %r0, %r2
    lghi %r0, 0; mvi 195(%r8), 2; mvi 199(%r8), 2; <dl,dlg,dsg,dsgf> %r0, 192(%r8)
    stgrl %r1, scratch; <strl,sthrl,stgrl> %r2, scratch; lgrl %r3, scratch
    nilf %r1, 7; exrl %r1, 1f; j 2f; 1: <mvc,xc,clc> 192(1,%r8), 208(%r8); 2:
    lghi %r0, 0; mvi 207(%r8), 0; la %r1, 192(%r8); la %r2, 224(%r8); \
        1: <srst,mvst,clst> %r2, %r1; jo 1b; sgr %r1, %r8; sgr %r2, %r8
    lde %f0, 192(%r8); ler %f2, %f0; lzdr %f0
    <lzer,lzdr,lzxr> %f0
    <lli,ii,ni,oi,tm><ll,lh,hl,hh> %r1, 43526
    <lhi,lghi,chi,cghi,ahi,aghi,mhi,mghi> %r1, -512
    <l,lg,lgf,lh,lgh,llh,llgh,llgf,c,cg,cgf,ch,cgh,cl,clg,clgf,clh,clgh>rl %r1, constant
    <stfh,sthh,stch,lfh,lhh,lbh,llhh,llch,chf,clhf> %r1, 192(%r8)
    wf<a,s,m,d,ce,ch,che>db %f0, %f1, %f2
    wfc<e,h,he>dbs %f0, %f1, %f2
    wfm<a,s>db %f0, %f1, %f2, %f3
    <wflcdb,wflndb,wflpdb,wfsqdb,wldeb> %f0, %f1
    <vfidb,wfidb,wledb,wcdgb,wcdlgb,wcgdb,wclgdb> %v0, %v1, 4, <0,1,5,6,7>
    wftcidb %f0, %f1, 1365
    fi<e,d,x>bra %f0, <0,1,4,5,6,7>, %f4, 4
    vrep<b,h,f,g> %v0, %v1, 1
    vpopct %v0, %v1, 0
    vzero %v2; <vgef,vgeg,vscef,vsceg> %v0, 192(%v2,%r8), 1
    la<a,al,n,o,x><,g> %r1, %r2, 192(%r8)
    <lzrf,llzrgf> %r1, 192(%r8)
    <locfh,stocfh>{S390X_CONDITION} %r1, 192(%r8)
    <nc,oc,xc,mvc,clc> 192(9,%r8), 208(%r8)
    c<f,g><e,d,x>br %r0, 5, %f0
    cl<f,g><e,d,x>br %r0, 5, %f0, 0
    c<e,d,x><f,g>br %f0, %r1
    lxdbr %f0, %f1; lxebr %f4, %f3; <a,s,c>xbr %f0, %f4; ldxbr %f0, %f0; lzdr %f2
    <vzero,vone> %v1
    vrepib %v2, <3,24>; <vsl,vsra,vsrl> %v0, %v1, %v2
    <mvhi,mvghi,mvhhi,chsi,cghsi,chhsi,clfhsi,clghsi,clhhsi> 192(%r8), 32
"""

ARM_CONDITION = "<eq,ne,hs,lo,mi,pl,vs,vc,hi,ls,ge,lt,gt,le>"
AARCH64 = f"""
    <b,cbz x1|,cbnz w1|,tbz x1| #33|,tbnz w1| #0|> 1f; mvn x0, x0; 1:
    b.{ARM_CONDITION} 1f; mvn x0, x0; 1:
    mov x12, x30; bl 1f; mvn x0, x0; 1: ret x12
    mov x12, x30; adr x13, 1f; <br,blr> x13; mvn x0, x0; 1: ret x12
    adrp x0, constant; ldr x0, [x0, :lo12:constant]
    <nop,yield,isb,dmb ish,dsb sy,clrex,csdb,bti c,hint #34,prfm pldl1keep| [x10]>
    pac<iasp; autiasp,ibsp; autibsp>
    pac<iasp; retaa,ibsp; retab>
    mrs x12, TPIDR_EL0; msr TPIDR_EL0, x1; mrs x2, TPIDR_EL0; msr TPIDR_EL0, x12
    ld<,a>xr<b,h,> w0, [x10]; clrex
    1: ldxrb w0, [x10]; st<,l>xrb w2, w1, [x10]; cbnz w2, 1b
    1: ldxrh w0, [x10]; st<,l>xrh w2, w1, [x10]; cbnz w2, 1b
    1: ldxr x0, [x10]; st<,l>xr w2, x1, [x10]; cbnz w2, 1b
    1: ld<,a>xp x0, x3, [x10]; st<,l>xp w2, x1, x4, [x10]; cbnz w2, 1b
    <ldar,ldapr,stlr><b,h,> w0, [x10]
    cas<,a,l,al><b,h,> w0, w1, [x10]
    casp<,a,l,al> x0, x1, x2, x3, [x10]
    ld<add,clr,eor,set,umax,umin><,a,l,al><b,h,> w0, w1, [x10]
    st<add,clr,eor,set,umax,umin><,l><b,h,> w0, [x10]
    st<add,clr,eor,set,umax,umin,smax,smin><,l> x0, [x10]
    <stlur,ldapur><b w0,h w0, w0, x0>, [x10, #<8,-8>]
    ldapurs<b x0,h x0,w x0,b w0,h w0>, [x10, #<8,-8>]
    fm<ax,in><,nm>v <s0| v1.4s,h0| v1.4h,h0| v1.8h>
    <aese,aesd,aesmc,aesimc> v0.16b, v1.16b
    <prfum pldl1keep| [x10| #1],mrs x0| FPCR,cfinv,sb,setf8 w0,setf16 w0>
    <cset,csetm> x0, {ARM_CONDITION}
    <cinc,cinv,cneg> x0, x1, lt
    <sxtb,sxth,sxtw> x0, w1
    <uxtb,uxth> w0, w1
    <neg,negs,ngc,ngcs,rev,rev16,rev32,rbit,clz,cls> x0, x1
    <smull,umull,smnegl,umnegl> x0, w1, w2
    <ldr,ldur,str,stur><b,h,> w0, [x10, #4]
    <ldrs,ldurs><b,h,w> x0, [x10, #4]
    <ldp,stp,ldpsw,ldnp,stnp> x0, x1, [x10, #8]
    <cmp,cmn,tst,mov,movk,movn,movz> x0, #255
    <ccmp,ccmn> x0, x1, #2, lo
    <sbfiz,ubfiz,sbfx,ubfx,bfi,bfxil> x0, x1, #5, #17
    <bics,ands,eon,orn> x0, x1, x2
    <movi,mvni> v0.8h, #2
    cm<lt,le,gt,ge,eq> v0.8h, v1.8h, #0
    fcm<lt,le,gt,ge,eq> v0.4s, v1.4s, #0.0
    <umaxv,uminv,smaxv,sminv,addv> b0, v1.8b
    <shll v0.8h| v1.8b,shll2 v0.8h| v1.16b>, #8
    <mul,mneg,smulh,umulh> x0, x1, x2
    <fcmp,fcmpe,fabs,fneg,fsqrt,frinta,frinti,frintm,frintn,frintp,frintx,frintz> d0, d1
    <sxtl v0.8h| v1.8b,uxtl v0.8h| v1.8b,sxtl2 v0.8h| v1.16b,uxtl2 v0.8h| v1.16b,bfc x0| #3| #5>
"""

RISCV = """
    b<eq,ne,lt,ge,ltu,geu,gt,le,gtu,leu> a0, a1, 1f; not a2, a2; 1:
    <beqz a0|,bnez a0|,bltz a0|,bgez a0|,bgtz a0|,blez a0|,j,jal t4|> 1f; not a2, a2; 1:
    tail last; not a1, a1; last: not a2, a2
    jump 1f, t4; not a2, a2; 1:
    mv t4, ra; call leaf; jr t4; leaf: not a2, a2; ret
    mv t4, ra; lla t5, 1f; jalr t5; not a2, a2; 1: jr t4
    1: auipc a0, %pcrel_hi(constant); ld a0, %pcrel_lo(1b)(a0)
    <nop,ret,fence rw| rw,fence.tso,fence.i,li a0| -77777777777>
    <mv,not,neg,negw,sext.w,zext.b,seqz,snez,sltz,sgtz> a0, a1
    <sgt,sgtu> a0, a1, a2
    <fmv,fneg,fabs>.d fa0, fa1
    fcvt.s.d fa1, fa1; <fmv,fneg,fabs>.s fa0, fa1; fmv.x.w a0, fa0; fmv.d.x fa0, a0; fmv.d.x fa1, a0
    flw ft0, 0(t2); fsw ft0, 8(t2)
    fmv.w.x ft0, a0; fmv.x.w a1, ft0
    fcvt.<s,d>.<w,wu,l,lu> ft0, a0; fsw ft0, 8(t2)
    1: lr.w<,.aq,.rl,.aqrl> a0, (t2); sc.w<,.aq,.rl,.aqrl> a1, a2, (t2); bnez a1, 1b
    1: lr.d<,.aq,.rl,.aqrl> a0, (t2); sc.d<,.aq,.rl,.aqrl> a1, a2, (t2); bnez a1, 1b
    amo<swap,add,and,or,xor,min,max,minu,maxu>.<w,d><,.aq,.rl,.aqrl> a0, a1, (t2)
    f<eq,lt,le>.<s,d> a0, fa0, fa1
    fcvt.<w,wu,l,lu>.<s,d> a0, fa1, rtz
    f<add,sub,mul,div,min,max,sgnj,sgnjn,sgnjx>.<s,d> fa0, fa1, fa2
    <fsqrt.s,fsqrt.d,fcvt.d.s,fcvt.s.d> fa0, fa1
    <fclass.s,fclass.d,fmv.x.d> a0, fa1
    li a0, 0x7ff4000000000000; fmv.d.x fa1, a0; f<min,max>.d fa0, <fa1| fa2,fa2| fa1,fa0| fa1,fa1| fa0>
    li a0, 0xffffffff7fa00000; fmv.d.x fa1, a0; fcvt.s.w fa2, a1; f<min,max>.s fa0, <fa1| fa2,fa2| fa1>; \
        fmv.x.w a0, fa0; fmv.d.x fa0, a0; fmv.d.x fa2, a0
    amo<swap,add,and,or,xor,min,max,minu,maxu>.w a0, a1, (t2)
    <fcvt.d.w fa0| a0,fcvt.s.w fa0| a0,fmv.x.w a0| fa1,zext.b a0| a1,sext.w a0| a1>
    fsrmi a1, <1,2,3>; fadd.d fa0, fa1, fa2; frrm a2; fsrm a1
    fsflags zero; fdiv.d fa0, fa1, fa2; frflags a0
"""

NEON_TYPE = "<i8,i16,i32,i64,s8,s16,s32,s64,u8,u16,u32,u64,f32>"
ARM = f"""
    b<,eq,ne,hs,lo,mi,pl,vs,vc,hi,ls,ge,lt,gt,le> 1f; mvn r0, r0; 1:
    it lt; addlt r0, r1, r2
    mov r12, lr; bl 1f; mvn r0, r0; 1: bx r12
    push {{r0, lr}}; mov r12, lr; bl 1f; pop {{r1, pc}}; 1: mov r12, lr; blx r12
    adr r0, 1f; ldr r0, [r0]; b 2f; .balign 4; 1: .long 77; 2:
    vpush {{d0, d1}}; vpop {{d2, d3}}
    <ldm,stm,ldmdb,stmdb> r10, {{r0, r2, r3}}
    mov r12, r10; <vldmia,vstmia,vldmdb,vstmdb> r12!, {{d0, d1}}
    <nop,dmb ish,dsb sy,isb sy,clrex,pld [r10],pldw [r10],pli [r10]>
    mrc p15, #0, r0, c13, c0, #3; mov r0, #0
    1: ldrex<b,h,> r0, [r10]; clrex
    1: ld<r,a>exb r0, [r10]; st<r,l>exb r2, r1, [r10]; cmp r2, #0; bne 1b
    1: ld<r,a>exh r0, [r10]; st<r,l>exh r2, r1, [r10]; cmp r2, #0; bne 1b
    1: ld<r,a>ex r0, [r10]; st<r,l>ex r2, r1, [r10]; cmp r2, #0; bne 1b
    1: ld<r,a>exd r0, r1, [r10]; st<r,l>exd r2, r4, r5, [r10]; cmp r2, #0; bne 1b
    <lda,stl><b,h,> r0, [r10]
    <ldrd,strd> r0, r1, [r10]
    <clz,rbit,rev,rev16,revsh,rrx,rrxs,sxtb,sxth,uxtb,uxth,sxtb16,uxtb16,cmp,cmn,tst,teq,mov,movs,mvn,mvns> r0, r1
    <sdiv,udiv,mul,sel,smmul,sxtab,sxtah,uxtab,uxtah,qadd,qsub,lsl,lsr,asr,ror,lsls,lsrs,asrs,rors> r0, r1, r2
    <ldr,str,ldrb,strb,ldrh,strh,ldrsb,ldrsh> r0, [r10, #4]
    <vldr,vstr> d0, [r10, #8]
    <movw,movt> r0, #4660
    <ubfx,sbfx,bfi> r0, r1, #3, #7
    <usat,ssat> r0, #8, r1
    <add,sub,rsb,adc,sbc,and,orr,eor,bic><,s> r0, r1, #12
    <umull,smull,umlal,smlal,umaal,mla,mls,smmla,smlabb> r0, r1, r2, r3
    <muls r0| r1| r0,bfc r0| #3| #7,mrs r0| apsr; and r0| r0| #0xf0000000,msr apsr_nzcvq| r0>
    vcmp<,e>.<f32 s0| s1,f64 d0| d1,f64 d0| #0>; vmrs APSR_nzcv, fpscr
    v<abs,neg,sqrt,mov,rinta,rintm,rintn,rintp,rintr,rintx,rintz>.<f32 s0| s1,f64 d0| d1>
    vcvt<,a,m,n,p,r>.<s32,u32>.<f32 s0| s1,f64 s0| d1>
    vcvt.<f32.s32 s0| s1,f32.u32 s0| s1,f64.s32 d0| s1,f64.u32 d0| s1,f64.f32 d0| s1,f32.f64 s0| d1>
    vmov<.32 r0| d1[1],.32 d1[1]| r0,.u8 r0| d1[1],.s8 r0| d1[1],.u16 r0| d1[1],.s16 r0| d1[1],.8 d1[1]| r0,.16 d1[1]| r0>
    vmov <r0| r1| d1,d1| r0| r1,r0| s1,s1| r0>
    vmov.<i8,i16,i32,i64> q0, #255
    v<add,sub,mul,div,nmul,mla,mls,nmla,nmls,fma,fms,fnma,fnms,maxnm,minnm,seleq,selge,selgt,selvs>.f64 d0, d1, d2
    v<add,sub,mul,div,nmul,mla,mls,nmla,nmls,fma,fms,fnma,fnms,maxnm,minnm,seleq,selge,selgt,selvs>.f32 s0, s1, s2
    v<shrn,rshrn>.i<16,32,64> d0, q1, #2
    vmovn.i<16,32,64> d0, q1
    vqmov<n.s,n.u,un.s><16,32,64> d0, q1
    vp<addl,adal>.<s,u><8,16,32> q0, q1
    v<mlal,mlsl,mull,addl,subl,abdl>.<s,u><8,16,32> q0, d2, d3
    v<addw,subw>.<s,u><8,16,32> q0, q1, d4
    vshll.<s,u><8,16,32> q0, d2, #3
    v<trn,zip,uzp,rev64>.<8,16,32> q0, q1
    v<mvn,swp,cnt.8,rev16.8,rev32.8,rev32.16> q0, q1
    v<neg.s,abs.s,clz.i><8,16,32> q0, q1
    vc<lt,le>.<s8,s16,s32,f32> q0, q1, #0
    v<shl.i,shr.s,shr.u,sra.s,sra.u><8,16,32,64> q0, q1, #3
    vext.<8,16,32,64> q0, q1, q2, #1
    v<ld1,st1>.<8,16,32,64> {{d0, d1}}, [r10]
    vmvn.i<16,32> q0, #255
    vdup.<8,16,32> q0, r1
    vmovl.<s,u><8,16,32> q0, d3
    v<add,sub,mul,mla,mls,ceq,padd>.{NEON_TYPE} d0, d1, d2
    v<cge,cgt,abd,max,min,pmax,pmin,qadd,qsub,qshl,qrshl,rshl>.{NEON_TYPE} d0, d1, d2
    v<addhn,subhn,raddhn,rsubhn>.i<16,32,64> d0, q1, q2
    v<qabs,qneg,cls,recpe,rsqrte>.{NEON_TYPE} d0, d1
    v<rshr,rsra,sli,sri>.<s,u,><8,16,32,64> d0, d1, #3
    vq<,r>shr<n.s,n.u,un.s><16,32,64> d0, q1, #3
    v<mul,mull>.p8 <d0,q0>, d2, d3
    vshll.i<8 q0| d2| #8,16 q0| d2| #16,32 q0| d2| #32>
    vcvt<b,t>.<f16.f32 s0| s1,f32.f16 s0| s1,f16.f64 s0| d1,f64.f16 d0| s1>
    vcvt.f16.f32 d0, q1
    vcvt.<f32.s16 s0| s0,f32.u16 s0| s0,s16.f32 s0| s0,u16.f32 s0| s0>, #3
    <usat16 r0| #5| r1,yield,csdb>
"""
ARM_ONLY = """
    <ldmib,stmib,ldmda,stmda> r10, {r0, r2, r3}
"""
THUMB_ONLY = """
    cb<,n>z r0, 1f; mvn r1, r1; 1:
    and r0, r0, #1; tbb [pc, r0]; .byte 1, 3; mvn r1, r1; mvn r2, r2
    and r0, r0, #1; tbh [pc, r0, lsl #1]; .short 2, 4; mvn r1, r1; mvn r2, r2
    <addw,subw> r0, r1, #1234
"""
for letters in (each for count in (1, 2, 3) for each in itertools.product("te", repeat=count)):
    moves = "".join(
        f"; mov{'lt' if each == 't' else 'ge'} r{n}, r6" for n, each in enumerate(("t", *letters))
    )
    THUMB_ONLY += f"it{''.join(letters)} lt{moves}\n"


def expanded(text):
    """Within a choice, `|` stands for a comma."""
    for line in filter(None, map(str.strip, text.split("\n"))):
        parts = [part.split(",") if n % 2 else [part] for n, part in enumerate(re.split("[<>]", line))]
        yield from ("".join(each).replace("|", ",") for each in itertools.product(*parts))
