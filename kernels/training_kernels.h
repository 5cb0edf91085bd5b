#pragma once

#include "kernels/ops/add_rows.h"
#include "kernels/ops/fill.h"
#include "kernels/ops/fold.h"
#include "kernels/ops/loss_finish.h"
#include "kernels/ops/loss_gradient.h"
#include "kernels/ops/loss_sums.h"
#include "kernels/ops/narrow_head.h"
#include "kernels/ops/non_finite.h"
#include "kernels/ops/norm_backward.h"
#include "kernels/ops/norm_forward.h"
#include "kernels/ops/pool.h"
#include "kernels/ops/skeleton.h"
#include "kernels/ops/skeleton_gradient.h"
#include "kernels/ops/skeleton_loss.h"
#include "kernels/ops/transfer_list.h"
#include "kernels/ops/underflow.h"
#include "kernels/ops/unfold.h"
#include "kernels/ops/update.h"
#include "kernels/ops/verdict.h"

namespace shardseg::kernels {

using TrainingOps =
    OpList<Fill, Transfer, TransferList, Unfold, Fold, Pool, PoolGradient, NarrowHead, ShiftedSums,
           SpellMoments, MergeMoments, FixedAffine, NormGradientSums<StoredGradient<1>>,
           NormGradientSums<StoredGradient<2>>, NormGradientSums<HeadGradient>, AddRows, NormCorrection,
           NormGradient<StoredGradient<1>>, NormGradient<StoredGradient<2>>, NormGradient<HeadGradient>,
           LogSumExp, LossSums, LossFinish, LossGradient, SkeletonInput, Erode, Ridge, SkeletonSums,
           SkeletonFinish, RidgeGradient, DilateGradient, ErodeGradient, CountZeros, TallyZeros,
           GradientSquares, Verdict, SgdUpdate, AdamUpdate, Commit, FindNonFinite>;

}  // namespace shardseg::kernels
