// Asks libLLVM about one target and prints the answers as JSON.
//
//   facts TRIPLE [CPU [FEATURES]]   registers, classes, pressure sets, masks and opcodes
//   facts --barriers                for every target, the opcodes that control never runs past

#include "llvm/CodeGen/MachineFunction.h"
#include "llvm/CodeGen/MachineModuleInfo.h"
#include "llvm/CodeGen/MachineRegisterInfo.h"
#include "llvm/CodeGen/RegisterBankInfo.h"
#include "llvm/CodeGen/RegisterClassInfo.h"
#include "llvm/CodeGen/TargetInstrInfo.h"
#include "llvm/CodeGen/TargetLowering.h"
#include "llvm/CodeGen/TargetRegisterInfo.h"
#include "llvm/CodeGen/TargetSubtargetInfo.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/MCAsmInfo.h"
#include "llvm/MC/MCInst.h"
#include "llvm/MC/MCInstPrinter.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/CrashRecoveryContext.h"
#include "llvm/Support/ErrorHandling.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"

using namespace llvm;
using json::Array;
using json::Object;

static std::string lower(StringRef Name) { return Name.lower(); }

static Array pressureSets(const int *Sets) {
  Array Result;
  for (; *Sets != -1; ++Sets)
    Result.push_back(*Sets);
  return Result;
}

template <class Range> static Array ids(const Range &Items) {
  Array Result;
  for (auto Item : Items)
    Result.push_back(static_cast<unsigned>(Item));
  return Result;
}

// A printer may crash on what no real instruction holds. That gives an empty string.
static std::string printed(function_ref<void(raw_ostream &)> Print) {
  std::string Text;
  raw_string_ostream Stream(Text);
  ScopedFatalErrorHandler Quiet([](void *, const char *, bool) {});
  return CrashRecoveryContext().RunSafely([&] { Print(Stream); }) && json::isUTF8(Text) ? Text : "";
}

static Array registers(const MachineFunction &MF, const TargetRegisterInfo &TRI, MCInstPrinter &Printer) {
  Array Result;
  for (unsigned Reg = 0; Reg < TRI.getNumRegs(); ++Reg) {
    Array Subregisters, Units;
    std::string Assembly;
    if (Reg) {
      Assembly = printed([&](raw_ostream &Stream) { Printer.printRegName(Stream, Reg); });
      for (MCSubRegIndexIterator Sub(Reg, &TRI); Sub.isValid(); ++Sub) {
        Subregisters.push_back(Sub.getSubRegIndex());
        Subregisters.push_back(Sub.getSubReg().id());
      }
      Units = ids(TRI.regunits(Reg));
    }
    Result.push_back(Object{{"name", Reg ? lower(TRI.getName(Reg)) : "noreg"},
                            {"assembly", std::move(Assembly)},
                            {"units", std::move(Units)},
                            {"subregisters", std::move(Subregisters)},
                            {"constant", Reg && TRI.isConstantPhysReg(Reg)},
                            {"reserved", Reg && MF.getRegInfo().isReserved(Reg)}});
  }
  return Result;
}

static Array classes(const TargetRegisterInfo &TRI) {
  Array Result;
  for (const TargetRegisterClass *RC : TRI.regclasses()) {
    Array Subclasses;
    for (const TargetRegisterClass *Other : TRI.regclasses())
      if (RC->hasSubClass(Other))
        Subclasses.push_back(Other->getID());
    Result.push_back(Object{{"name", lower(TRI.getRegClassName(RC))},
                            {"bits", TRI.getRegSizeInBits(*RC).getKnownMinValue()},
                            {"members", ids(*RC)},
                            {"allocatable", RC->isAllocatable()},
                            {"lanes", RC->getLaneMask().getAsInteger()},
                            {"weight", TRI.getRegClassWeight(RC).RegWeight},
                            {"pressure_sets", pressureSets(TRI.getRegClassPressureSets(RC))},
                            {"subclasses", std::move(Subclasses)}});
  }
  return Result;
}

static Array flags(const MCInstrDesc &Desc) {
  const std::pair<const char *, bool> All[] = {
      {"variadic", Desc.isVariadic()},     {"pseudo", Desc.isPseudo()},
      {"meta", Desc.isMetaInstruction()},  {"return", Desc.isReturn()},
      {"call", Desc.isCall()},             {"barrier", Desc.isBarrier()},
      {"terminator", Desc.isTerminator()}, {"branch", Desc.isBranch()},
      {"compare", Desc.isCompare()},       {"move-immediate", Desc.isMoveImmediate()},
      {"move-register", Desc.isMoveReg()}, {"select", Desc.isSelect()},
      {"load", Desc.mayLoad()},            {"store", Desc.mayStore()},
      {"commutable", Desc.isCommutable()}, {"fp-exception", Desc.mayRaiseFPException()},
      {"convergent", Desc.isConvergent()}, {"side-effects", Desc.hasUnmodeledSideEffects()},
      {"cheap", Desc.isAsCheapAsAMove()},  {"rematerializable", Desc.isRematerializable()},
      {"predicable", Desc.isPredicable()}, {"not-duplicable", Desc.isNotDuplicable()}};
  Array Result;
  for (auto [Name, Holds] : All)
    if (Holds)
      Result.push_back(Name);
  return Result;
}

static const char *kind(const MCOperandInfo &Info) {
  if (Info.isPredicate())
    return "predicate";
  if (Info.isOptionalDef())
    return "optional-result";
  return Info.OperandType == MCOI::OPERAND_MEMORY ? "address" : Info.OperandType == MCOI::OPERAND_PCREL ? "target" : "";
}

// An instruction with made-up operands. The one at Changed gets Number, or else another register.
static MCInst sample(unsigned Opcode, const TargetSubtargetInfo &STI, int Changed, int Number) {
  const TargetInstrInfo &TII = *STI.getInstrInfo();
  const MCInstrDesc &Desc = TII.get(Opcode);
  MCInst Result;
  Result.setOpcode(Opcode);
  for (int Index = 0; Index < int(Desc.getNumOperands()); ++Index) {
    int Tie = Desc.getOperandConstraint(Index, MCOI::TIED_TO), Own = Tie < 0 ? Index : Tie;
    int Class = TII.getOpRegClassID(Desc.operands()[Own]);
    const TargetRegisterClass *RC = Class < 0 ? nullptr : STI.getRegisterInfo()->getRegClass(Class);
    if (!RC || !RC->getNumRegs())
      Result.addOperand(MCOperand::createImm(Own == Changed ? Number : 4));
    else if (Desc.operands()[Own].isOptionalDef())
      Result.addOperand(MCOperand::createReg(MCRegister()));
    else if (!STI.getTargetLowering()->getTargetMachine().usesPhysRegsForValues())
      // Such a class may have one stand-in for a member, and the printer takes any number.
      Result.addOperand(MCOperand::createReg(Own + 1 + 11 * (Own == Changed)));
    else
      Result.addOperand(MCOperand::createReg(RC->getRegister((Own + 1 + 11 * (Own == Changed)) % RC->getNumRegs())));
  }
  return Result;
}

// The opcode as assembly, and then again with each operand changed. forms.py makes a template of these.
static Array probes(unsigned Opcode, const TargetSubtargetInfo &STI, MCInstPrinter &Printer) {
  const MCInstrDesc &Desc = STI.getInstrInfo()->get(Opcode);
  Array Result;
  for (int Changed = -1; !Desc.isPseudo() && Changed < int(Desc.getNumOperands()); ++Changed) {
    Array Texts;
    for (int Number : {12, 68, 2, 0}) {
      MCInst Sample = sample(Opcode, STI, Changed, Number);
      Texts.push_back(printed([&](raw_ostream &Stream) { Printer.printInst(&Sample, 0, "", STI, Stream); }));
    }
    Result.push_back(std::move(Texts));
  }
  return Result;
}

static Object opcodes(const TargetSubtargetInfo &STI, MCInstPrinter &Printer) {
  const TargetInstrInfo &TII = *STI.getInstrInfo();
  Object Result;
  for (unsigned Opcode = 0; Opcode < TII.getNumOpcodes(); ++Opcode) {
    const MCInstrDesc &Desc = TII.get(Opcode);
    Array Classes, Ties, ByMode, Kinds;
    for (unsigned Index = 0; Index < Desc.getNumOperands(); ++Index) {
      const MCOperandInfo &Info = Desc.operands()[Index];
      Classes.push_back(TII.getOpRegClassID(Info));
      Ties.push_back(Desc.getOperandConstraint(Index, MCOI::TIED_TO));
      Kinds.push_back(kind(Info));
      if (Info.isLookupRegClassByHwMode())
        ByMode.push_back(Index);
    }
    Result[TII.getName(Opcode).str()] = Object{{"flags", flags(Desc)},
                                               {"results", Desc.getNumDefs()},
                                               {"classes", std::move(Classes)},
                                               {"ties", std::move(Ties)},
                                               {"kinds", std::move(Kinds)},
                                               {"probes", probes(Opcode, STI, Printer)},
                                               {"by_mode", std::move(ByMode)},
                                               {"implicit_uses", ids(Desc.implicit_uses())},
                                               {"implicit_defs", ids(Desc.implicit_defs())}};
  }
  return Result;
}

static Object describe(MachineFunction &MF) {
  const TargetSubtargetInfo &STI = MF.getSubtarget();
  const TargetRegisterInfo &TRI = *STI.getRegisterInfo();
  const TargetMachine &Machine = MF.getTarget();
  const MCAsmInfo &Syntax = *Machine.getMCAsmInfo();
  std::unique_ptr<MCInstPrinter> Printer(Machine.getTarget().createMCInstPrinter(
      Machine.getTargetTriple(), Syntax.getAssemblerDialect(), Syntax, *STI.getInstrInfo(), TRI));
  Printer->applyTargetSpecificCLOption("no-aliases");

  Array Indexes, Sets, Units, Banks;
  // Unlike the other names, these keep their case in MIR.
  for (unsigned Index = 1; Index < TRI.getNumSubRegIndices(); ++Index)
    Indexes.push_back(Object{{"name", TRI.getSubRegIndexName(Index)},
                             {"lanes", TRI.getSubRegIndexLaneMask(Index).getAsInteger()}});

  RegisterClassInfo Allocation;
  Allocation.runOnMachineFunction(MF);
  for (unsigned Set = 0; Set < TRI.getNumRegPressureSets(); ++Set)
    Sets.push_back(Object{{"name", TRI.getRegPressureSetName(Set)},
                          {"limit", Allocation.getRegPressureSetLimit(Set)}});
  for (unsigned Unit = 0; Unit < TRI.getNumRegUnits(); ++Unit)
    Units.push_back(Object{{"weight", TRI.getRegUnitWeight(MCRegUnit(Unit))},
                           {"pressure_sets", pressureSets(TRI.getRegUnitPressureSets(MCRegUnit(Unit)))}});

  if (const RegisterBankInfo *RBI = STI.getRegBankInfo())
    for (unsigned Bank = 0; Bank < RBI->getNumRegBanks(); ++Bank)
      Banks.push_back(lower(RBI->getRegBank(Bank).getName()));

  Object Masks;
  for (auto [Name, Mask] : zip(TRI.getRegMaskNames(), TRI.getRegMasks())) {
    Array Preserved;
    for (unsigned Reg = 1; Reg < TRI.getNumRegs(); ++Reg)
      if (!MachineOperand::clobbersPhysReg(Mask, Reg))
        Preserved.push_back(Reg);
    Masks[lower(Name)] = std::move(Preserved);
  }

  return Object{{"llvm", LLVM_VERSION_STRING},
                {"cpu", STI.getCPU().str()},
                {"cse_look_ahead", STI.getInstrInfo()->getMachineCSELookAheadLimit()},
                {"registers", registers(MF, TRI, *Printer)},
                {"subregister_indexes", std::move(Indexes)},
                {"classes", classes(TRI)},
                {"pressure_sets", std::move(Sets)},
                {"units", std::move(Units)},
                {"banks", std::move(Banks)},
                {"masks", std::move(Masks)},
                {"opcodes", opcodes(STI, *Printer)}};
}

static Object barriers() {
  Object Result;
  for (const Target &Each : TargetRegistry::targets()) {
    std::unique_ptr<MCInstrInfo> Info(Each.createMCInstrInfo());
    if (!Info)
      continue;
    Array Names;
    for (unsigned Opcode = 0; Opcode < Info->getNumOpcodes(); ++Opcode)
      if (Info->get(Opcode).isBarrier())
        Names.push_back(Info->getName(Opcode).str());
    // R600 shares AMDGPU's backend name but not its opcodes.
    Result[lower(StringRef(Each.getName()) == "r600" ? "r600" : Each.getBackendName())] = std::move(Names);
  }
  return Result;
}

int main(int Count, char **Arguments) {
  InitializeAllTargetInfos();
  InitializeAllTargets();
  InitializeAllTargetMCs();
  CrashRecoveryContext::Enable();
  if (Count < 2) {
    errs() << "usage: facts TRIPLE [CPU [FEATURES]] | facts --barriers\n";
    return 2;
  }
  if (StringRef(Arguments[1]) == "--barriers") {
    outs() << json::Value(barriers());
    return 0;
  }

  Triple Name(Triple::normalize(Arguments[1]));
  std::string Problem;
  const Target *Found = TargetRegistry::lookupTarget(Name, Problem);
  if (!Found) {
    errs() << Problem << "\n";
    return 1;
  }
  std::unique_ptr<TargetMachine> Machine(Found->createTargetMachine(
      Name, Count > 2 ? Arguments[2] : "", Count > 3 ? Arguments[3] : "", TargetOptions(), std::nullopt));

  // Reserved registers and pressure limits belong to a function, so ask about an empty one.
  LLVMContext Context;
  Module Holder("facts", Context);
  Holder.setDataLayout(Machine->createDataLayout());
  Function *Empty = Function::Create(FunctionType::get(Type::getVoidTy(Context), false),
                                     Function::ExternalLinkage, "empty", Holder);
  IRBuilder<>(BasicBlock::Create(Context, "", Empty)).CreateRetVoid();
  MachineModuleInfo Info(Machine.get());
  MachineFunction &MF = Info.getOrCreateMachineFunction(*Empty);
  MF.getRegInfo().freezeReservedRegs();
  outs() << json::Value(describe(MF));
}
